// An expression on a time is first described as a Reading (readings.hpp). A stored bucket can stand
// for the source if its own grid tiles that one. A bound on a time can be decided from the bucket
// if it falls on a boundary of the grid, and otherwise is rounded to the boundary within it.
#include "analysis/time/buckets.hpp"

#include "analysis/aggregate/algebra.hpp"
#include "analysis/aggregate/calls.hpp"
#include "analysis/definition/effects.hpp"
#include "analysis/time/clock.hpp"
#include "analysis/time/clock_tests.hpp"
#include "analysis/time/readings.hpp"
#include "pg/clauses.hpp"
#include "pg/memory.hpp"

namespace livemv {
namespace {

// Whether the stored start of a bucket leads back to a time in that bucket.
bool is_usable(const Reading& stored, const Bucket& bucket) {
  if (!stored.floor) return false;
  if (type_of(stored.source) != TIMESTAMPTZOID || stored.grid.has_whole_days() ||
      stored.zone.fixed_offset()) {
    return true;
  }
  return type_of(bucket.stored) == TIMESTAMPTZOID && stored.zone.jumps_only_at(stored.grid.width);
}

// `expr` with a time from the bucket in place of the source.
Node* with_bucket(const Node* expr, const Node* source, const Reading& stored,
                  const Bucket& bucket) {
  const Oid type = type_of(source);
  Node* time = as_node(bucket.stored);
  if (type_of(time) == NUMERICOID)
    time = as_node(call_function(F_TO_TIMESTAMP_FLOAT8, list_of(convert(time, FLOAT8OID))));
  if (type == TIMESTAMPTZOID && type_of(time) != type) {
    time = stored.zone.instant_of(convert(time, TIMESTAMPOID));
  }
  time = conform(convert(time, type), source);
  return replace_nodes(expr, [&](Node* node, int depth) {
    return depth == 0 && equal(node, source) ? time : nullptr;
  });
}

// Boundaries are worked out only for years that every calendar routine handles alike.
constexpr int64 ordinary_years = 1900 * 365 * USECS_PER_DAY;
bool is_ordinary(int64 time) { return time > -ordinary_years && time < 4 * ordinary_years; }

// The boundary at or before a wall-clock time, or the one at or after it.
int64 boundary_near(const Grid& grid, int64 time, bool after) {
  if (grid.months == 0) {
    const int64 past = ((time - grid.origin) % grid.width + grid.width) % grid.width;
    return time - past + (after && past != 0 ? grid.width : 0);
  }
  int year = 0;
  int month = 0;
  int day = 0;
  j2date(static_cast<int>(boundary_near({}, time, false) / USECS_PER_DAY) + POSTGRES_EPOCH_JDATE,
         &year, &month, &day);
  const auto start_of = [](int months) {
    const int julian = date2j(months / MONTHS_PER_YEAR, months % MONTHS_PER_YEAR + 1, 1);
    return (julian - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY;
  };
  const int first = (year * MONTHS_PER_YEAR + month - 1) / grid.months * grid.months;
  return after && start_of(first) != time ? start_of(first + grid.months) : start_of(first);
}

// `operand >= edge` or `operand < edge`, with a date taken as its midnight.
struct Bound {
  Node* operand;
  bool lower;
  int64 edge;
};

std::optional<Bound> as_bound(const Node* condition, const Zone& session) {
  std::optional<Comparison> test = as_comparison(condition);
  if (!test || test->strategy == BTEqualStrategyNumber || test->strategy == not_equal_strategy)
    return {};
  if (IsA(test->left, Const)) {
    std::swap(test->left, test->right);
    test->strategy = BTCommuteStrategyNumber(test->strategy);
  }
  const Const* constant = as<Const>(test->right);
  if (constant == nullptr || constant->constisnull || test->family != default_family(DATEOID))
    return {};
  const Oid type = type_of(test->left);
  int64 edge = 0;
  if (constant->consttype == DATEOID) {
    const DateADT day = DatumGetDateADT(constant->constvalue);
    edge = std::clamp<int64>(day, -10000000, 10000000) * USECS_PER_DAY;
  } else if (constant->consttype == TIMESTAMPOID ||
             (constant->consttype == type && type == TIMESTAMPTZOID)) {
    edge = DatumGetTimestamp(constant->constvalue);
  } else {
    return std::nullopt;
  }
  if (!is_ordinary(edge)) return std::nullopt;
  if (type == TIMESTAMPTZOID && constant->consttype != type) {
    const std::optional<int64> instant = session.only_instant_of(edge);
    if (!instant) return std::nullopt;
    edge = *instant;
  }
  if (test->strategy == BTGreaterStrategyNumber || test->strategy == BTLessEqualStrategyNumber)
    ++edge;
  if (type == DATEOID) edge = boundary_near({}, edge, true);
  return Bound{test->left, test->strategy > BTEqualStrategyNumber, edge};
}

struct Rounded {
  Node* source;
  int64 edge;  // the nearest boundary within the bound
};

// Whether the stored start of a bucket is on the same side of the bound as the bucket's times are.
// Only the jumps near it matter, and not those by odd minutes with which most zones began.
bool is_usable_near(const Bound& bound, const Reading& stored, const Bucket& bucket) {
  if (is_usable(stored, bucket)) return true;
  const int64 reach = 2 * (stored.grid.width + USECS_PER_DAY);
  return stored.floor && type_of(bucket.stored) == TIMESTAMPTZOID &&
         type_of(bound.operand) == TIMESTAMPTZOID &&
         stored.zone.offset_modulo(stored.grid.width, bound.edge - reach, bound.edge + reach);
}

std::optional<Rounded> round_inward(const Bound& bound, const Reading& stored, const Zone& session,
                                    SameValue same) {
  const bool zoned = type_of(stored.source) == TIMESTAMPTZOID;
  if (!stored.valid.contains({bound.edge - stored.grid.width, bound.edge + stored.grid.width}))
    return std::nullopt;
  if (same(bound.operand, stored.source)) {
    if (!zoned) return Rounded{bound.operand, boundary_near(stored.grid, bound.edge, bound.lower)};
    const std::optional<int64> wall = stored.zone.wall_clock_of(bound.edge);
    if (!wall) return std::nullopt;
    const auto instant =
        stored.zone.only_instant_of(boundary_near(stored.grid, *wall, bound.lower));
    const bool within = instant && (bound.lower ? *instant >= bound.edge : *instant <= bound.edge);
    return within ? std::optional(Rounded{bound.operand, *instant}) : std::nullopt;
  }
  // The operand is the source's date, or its time on the buckets' own clock.
  Readings of_operand = readings_of(bound.operand, session);
  if (const auto wall = look_through({bound.operand, {0, 1}, session, true}, session))
    of_operand.push_back(*wall);
  for (const Reading& reading : of_operand) {
    if (reading.floor && type_of(bound.operand) != TIMESTAMPTZOID && reading.valid.contains({}) &&
        same(reading.source, stored.source) && (!zoned || stored.zone.same_as(reading.zone)) &&
        tiles(reading.grid, stored.grid)) {
      return Rounded{reading.source, boundary_near(stored.grid, bound.edge, bound.lower)};
    }
  }
  return std::nullopt;
}

// Whether it is a midnight on the session's clock, moved by whole days or months.
bool is_moved_midnight(const Node* expr, const Zone& session) {
  check_stack_depth();
  constexpr std::array<Oid, 6> moves{F_DATE_PL_INTERVAL,        F_DATE_MI_INTERVAL,
                                     F_TIMESTAMP_PL_INTERVAL,   F_TIMESTAMP_MI_INTERVAL,
                                     F_TIMESTAMPTZ_PL_INTERVAL, F_TIMESTAMPTZ_MI_INTERVAL};
  const auto* move = as<OpExpr>(expr);
  if (move == nullptr || std::ranges::count(moves, get_opcode(move->opno)) == 0) return false;
  const Const* step = as<Const>(llast(move->args));
  if (step == nullptr || step->constisnull || DatumGetIntervalP(step->constvalue)->time != 0)
    return false;
  const Node* from = nth<Node>(move->args, 0);
  if (type_of(from) == TIMESTAMPTZOID && !session.has_every_midnight()) return false;
  if (type_of(from) == DATEOID || is_moved_midnight(from, session)) return true;
  const Readings starts = readings_of(from, session);
  return !starts.empty() && starts[0].floor && starts[0].grid.has_whole_days() &&
         (type_of(from) == TIMESTAMPOID || starts[0].zone.is_session());
}

// The time in `time >= start` or `time < start`, if `start` is a bucket's start whatever its value,
// like current_date - 30 or date_trunc('month', $1).
Node* bounded_by_start(const Node* condition, const Reading& stored, const Zone& session,
                       SameValue same) {
  std::optional<Comparison> test = as_comparison(condition);
  if (!test || test->strategy == not_equal_strategy) return nullptr;
  if (!same(test->left, stored.source)) {
    std::swap(test->left, test->right);
    test->strategy = BTCommuteStrategyNumber(test->strategy);
  }
  if ((test->strategy != BTGreaterEqualStrategyNumber && test->strategy != BTLessStrategyNumber) ||
      !same(test->left, stored.source) || !bms_is_empty(tables_of(test->right))) {
    return nullptr;
  }
  const Oid type = type_of(test->right);
  Readings starts = type == type_of(stored.source) ? readings_of(test->right, session) : Readings();
  const bool is_on_same_clock = type == TIMESTAMPOID || type == type_of(stored.source);
  if (type == DATEOID || (is_on_same_clock && is_moved_midnight(test->right, session)))
    starts.push_back({test->right, {}, session, true});
  // Only the buckets around the start matter.
  const std::optional<std::pair<int64, int64>> near =
      starts.empty() ? std::nullopt : range_of_time(starts[0].source);
  const Span span = near ? Span{near->first - (400 * USECS_PER_DAY), near->second} : Span();
  if (starts.empty() || !starts[0].floor || !determines(stored, starts[0], span)) return nullptr;
  const bool is_exact = type_of(stored.source) != TIMESTAMPTZOID || stored.zone.fixed_offset() ||
                        starts[0].zone.fixed_offset() ||
                        (stored.grid.has_whole_days() && stored.zone.has_plain_midnights());
  return is_exact ? test->left : nullptr;
}

// date_trunc(unit, time), or the start of the unit after that. In UTC it reads no setting.
Node* start_near(const char* unit, Interval length, Node* time, bool after, bool in_utc) {
  const Oid type = exprType(time);
  if (in_utc) length = {length.time + (length.day * USECS_PER_DAY), 0, 0};
  if (after) {
    Const* step = makeNullConst(INTERVALOID, -1, InvalidOid);
    step->constisnull = false;
    step->constvalue = PointerGetDatum(create<Interval>(length));
    const Oid plus = OpernameGetOprid(SystemFuncName(pstrdup("+")), type, INTERVALOID);
    time = as_node(
        make_opclause(plus, type, false, as_expr(time), as_expr(step), InvalidOid, InvalidOid));
    set_opfuncid(cast<OpExpr>(time));
  }
  const auto text = [](const char* words) {
    return makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(words), false,
                     false);
  };
  Const* name = text(unit);
  if (in_utc) {
    return as_node(makeFuncExpr(F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, type,
                                list_of(name, time, text("UTC")), InvalidOid, DEFAULT_COLLATION_OID,
                                COERCE_EXPLICIT_CALL));
  }
  return as_node(makeFuncExpr(
      type == TIMESTAMPOID ? F_DATE_TRUNC_TEXT_TIMESTAMP : F_DATE_TRUNC_TEXT_TIMESTAMPTZ, type,
      list_of(name, time), InvalidOid, DEFAULT_COLLATION_OID, COERCE_EXPLICIT_CALL));
}

Const* time_constant(Oid type, int64 time) {
  Const* constant = makeNullConst(type, -1, InvalidOid);
  constant->constisnull = false;
  constant->constvalue = type == DATEOID
                             ? DateADTGetDatum(static_cast<DateADT>(time / USECS_PER_DAY))
                             : TimestampGetDatum(time);
  return constant;
}

// A time that no rounding can take out of range. In place of any other, or of NULL, it is the
// infinity that admits no finite time.
Node* ordinary_or_infinite(Node* time, Oid type, bool lower) {
  const auto compare = [&](int strategy, int64 limit) {
    return make_comparison(copy(time), strategy, time_constant(type, limit));
  };
  const Node* is_in_range = all_of(list_of(compare(BTGreaterStrategyNumber, -ordinary_years),
                                           compare(BTLessStrategyNumber, 4 * ordinary_years)));
  return make_case(is_in_range, convert(copy(time), type),
                   time_constant(type, lower ? DT_NOEND : DT_NOBEGIN));
}

// A bound that is no constant is rounded as the query runs, to the shortest unit that the buckets
// tile:
//     t > now() - '7 days'    admits    t >= date_trunc('day', now() - '7 days' + '1 day')
List* round_inward_when_run(const Node* condition, const Reading& stored, const Zone& session,
                            SameValue same) {
  std::optional<Comparison> test = as_comparison(condition);
  if (!test || !test->is_bound()) return NIL;
  if (!same(test->left, stored.source)) {
    std::swap(test->left, test->right);
    test->strategy = BTCommuteStrategyNumber(test->strategy);
  }
  const Oid type = type_of(test->left);
  if (!same(test->left, stored.source) || IsA(test->right, Const) || !is_fixed(test->right) ||
      type == DATEOID || (type == TIMESTAMPOID && type_of(test->right) == TIMESTAMPTZOID)) {
    return NIL;
  }

  const bool lower = test->strategy > BTEqualStrategyNumber;
  const bool is_plain = is_near_now(test->right) && type == exprType(test->right);
  Node* edge = is_plain ? test->right : ordinary_or_infinite(test->right, type, lower);
  List* bounds = NIL;
  if (lower && !is_plain)
    bounds =
        list_of(make_comparison(test->left, BTLessStrategyNumber, time_constant(type, DT_NOEND)));
  constexpr std::array<std::pair<const char*, Interval>, 7> units = {{
      {"minute", {.time = USECS_PER_MINUTE}},
      {"hour", {.time = USECS_PER_HOUR}},
      {"day", {.day = 1}},
      {"week", {.day = 7}},
      {"month", {.month = 1}},
      {"quarter", {.month = 3}},
      {"year", {.month = MONTHS_PER_YEAR}},
  }};
  for (auto [unit, length] : units) {
    // A bound that is a bucket's start then admits that bucket.
    if (test->strategy == BTGreaterEqualStrategyNumber && !is_plain && length.month == 0)
      --length.time;
    for (const bool in_utc : {true, false}) {
      if (in_utc && (type != TIMESTAMPTZOID || length.month != 0)) continue;
      Node* rounded =
          make_comparison(test->left, lower ? BTGreaterEqualStrategyNumber : BTLessStrategyNumber,
                          start_near(unit, length, copy(edge), lower, in_utc));
      if (bounded_by_start(rounded, stored, session, same) != nullptr)
        return lcons(rounded, bounds);
    }
  }
  return NIL;
}

// Whether it compares the time with an infinity, which is a bucket of its own.
bool compares_with_infinity(const Node* condition, const Reading& stored, SameValue same) {
  const std::optional<Comparison> test = as_comparison(condition);
  const Const* constant = test ? as<Const>(test->right) : nullptr;
  return constant != nullptr && !constant->constisnull && constant->consttype != DATEOID &&
         same(test->left, stored.source) &&
         TIMESTAMP_NOT_FINITE(DatumGetTimestamp(constant->constvalue));
}

Node* make_bound(const Bound& bound, int64 edge) {
  return make_comparison(bound.operand,
                         bound.lower ? BTGreaterEqualStrategyNumber : BTLessStrategyNumber,
                         time_constant(type_of(bound.operand), edge));
}

}  // namespace

bool is_fixed(const Node* expr) {
  if (tables_of(expr) != nullptr || has_outer_reference(expr)) return false;
  // statement_timestamp(), for one, moves between a cursor's fetches.
  const Effects effects = find_effects(with_clock(expr, as_node(time_constant(TIMESTAMPTZOID, 0))));
  if (effects.unstable != nullptr || effects.refusal) return false;
  return !any_node(expr, [](Node* node, int) {
    if (const Aggref* call = as<Aggref>(node)) return depends_on_order(call);
    const Query* query = as<Query>(node);
    return query != nullptr && (has_limit(query) || query->hasDistinctOn || query->hasWindowFuncs);
  });
}

Node* over_bucket(const Node* expr, const Bucket& bucket, SameValue same) {
  const Zone session = Zone::of_session(bucket.session_zone);
  const std::optional<Bound> bound = as_bound(expr, session);
  for (const Reading& stored : readings_of(bucket.definition, session)) {
    const auto rounded = bound && is_usable_near(*bound, stored, bucket)
                             ? round_inward(*bound, stored, session, same)
                             : std::nullopt;
    if (rounded && rounded->edge == bound->edge)
      return with_bucket(expr, rounded->source, stored, bucket);
    if (!is_usable(stored, bucket)) continue;
    if (const NullTest* test = as<NullTest>(expr);
        test != nullptr && same(as_node(test->arg), stored.source)) {
      return make_null_test(bucket.stored, test->nulltesttype);
    }
    for (const Reading& wanted : readings_of(expr, session)) {
      if (same(wanted.source, stored.source) &&
          (determines(stored, wanted) ||
           determines(stored, wanted, span_of(wanted.source, bucket.known)))) {
        return with_bucket(expr, wanted.source, stored, bucket);
      }
    }
    if (compares_with_infinity(expr, stored, same))
      return with_bucket(expr, as_comparison(expr)->left, stored, bucket);
    if (const Node* time = bounded_by_start(expr, stored, session, same))
      return with_bucket(expr, time, stored, bucket);
  }
  return nullptr;
}

Node* whole_buckets_of(const Node* bound, const Bucket& bucket, SameValue same) {
  const Zone session = Zone::of_session(bucket.session_zone);
  const std::optional<Bound> given = as_bound(bound, session);
  for (const Reading& stored : readings_of(bucket.definition, session)) {
    if (is_usable(stored, bucket)) {
      if (List* rounded = round_inward_when_run(bound, stored, session, same))
        return as_node(rounded);
    }
    if (!given || !is_usable_near(*given, stored, bucket)) continue;
    const auto rounded = round_inward(*given, stored, session, same);
    if (rounded && is_ordinary(rounded->edge))
      return as_node(list_of(make_bound(*given, rounded->edge)));
  }
  return nullptr;
}

}  // namespace livemv
