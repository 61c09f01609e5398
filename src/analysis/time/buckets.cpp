// An expression on a time is first described as a Reading: its source, its zone, and the Grid of
// buckets on which it is constant. A stored bucket can stand for the source if its own grid tiles
// that one. A bound on a time can be decided from the bucket if it falls on a boundary of the grid,
// and otherwise is rounded to the boundary within it.
#include "analysis/time/buckets.hpp"

#include "analysis/time/clock.hpp"
#include "analysis/time/zones.hpp"
#include "pg/memory.hpp"

namespace livemv {
namespace {

// Buckets of so many months, or else of so many microseconds from an origin.
struct Grid {
  int months = 0;
  int64 width = USECS_PER_DAY;
  int64 origin = 0;

  bool has_whole_days() const {
    return months > 0 || (width % USECS_PER_DAY == 0 && origin % USECS_PER_DAY == 0);
  }
};

// An expression that depends only on the bucket in which `source` falls.
struct Reading {
  Node* source;
  Grid grid;
  Zone zone;   // for a source of type timestamptz
  bool floor;  // the expression is the bucket's start
};
using Readings = Vector<Reading>;

constexpr int64 first_monday = 2 * USECS_PER_DAY;

Oid type_of(const Node* expr) { return getBaseType(exprType(expr)); }

const Const* constant_at(const FuncExpr* call, int position) {
  const Const* constant = as<Const>(list_nth(call->args, position));
  return constant != nullptr && !constant->constisnull ? constant : nullptr;
}

const char* text_at(const FuncExpr* call, int position) {
  const Const* constant = constant_at(call, position);
  return constant != nullptr ? text_of(constant) : nullptr;
}

// The grid of a date_trunc unit or an extract field. Those above a year only need years.
std::optional<std::pair<Grid, bool>> grid_of_unit(const char* name, bool truncates) {
  if (name == nullptr) return std::nullopt;
  char* lower = pstrdup(name);
  for (char* letter = lower; *letter != '\0'; ++letter)
    *letter = static_cast<char>(pg_ascii_tolower(*letter));
  int unit = 0;
  int kind = DecodeUnits(0, lower, &unit);
  if (kind == UNKNOWN_FIELD && !truncates) kind = DecodeSpecial(0, lower, &unit);
  if (kind != UNITS) return std::nullopt;
  const auto floors = [&](Grid grid) { return std::pair{grid, truncates}; };
  switch (unit) {
    case DTK_SECOND:
      return truncates ? std::optional(floors({0, USECS_PER_SEC})) : std::nullopt;
    case DTK_MINUTE:
      return floors({0, USECS_PER_MINUTE});
    case DTK_HOUR:
      return floors({0, USECS_PER_HOUR});
    case DTK_DAY:
    case DTK_DOW:
    case DTK_DOY:
    case DTK_ISODOW:
      return floors({});
    case DTK_WEEK:
    case DTK_ISOYEAR:
      return floors({0, 7 * USECS_PER_DAY, first_monday});
    case DTK_MONTH:
      return floors({1});
    case DTK_QUARTER:
      return floors({3});
    case DTK_YEAR:
      return floors({MONTHS_PER_YEAR});
    case DTK_DECADE:
    case DTK_CENTURY:
    case DTK_MILLENNIUM:
      return std::pair{Grid{MONTHS_PER_YEAR}, false};
    default:
      return std::nullopt;
  }
}

// The finest grid that a to_char format shows, if it has only the patterns listed here.
std::optional<Grid> grid_of_format(const char* format) {
  constexpr int64 day = USECS_PER_DAY;
  constexpr std::array<std::pair<std::string_view, Grid>, 14> patterns = {{
      {"YYYY", {12}},
      {"YY", {12}},
      {"FM", {12}},
      {"Q", {3}},
      {"MM", {1}},
      {"Month", {1}},
      {"MONTH", {1}},
      {"Mon", {1}},
      {"MON", {1}},
      {"DD", {0, day}},
      {"Day", {0, day}},
      {"Dy", {0, day}},
      {"HH24", {0, USECS_PER_HOUR}},
      {"MI", {0, USECS_PER_MINUTE}},
  }};
  if (format == nullptr) return std::nullopt;
  const auto* finest = patterns.begin();
  for (std::string_view rest = format; !rest.empty();) {
    const auto* found = std::ranges::find_if(
        patterns, [&](const auto& pattern) { return rest.starts_with(pattern.first); });
    if (found == patterns.end() && strchr("-/.: ", rest[0]) == nullptr) return std::nullopt;
    if (found != patterns.end()) finest = std::max(finest, found);
    rest.remove_prefix(found != patterns.end() ? found->first.size() : 1);
  }
  return finest->second;
}

std::optional<Reading> read_bin(const FuncExpr* call) {
  const Const* stride = constant_at(call, 0);
  const Const* origin = constant_at(call, 2);
  if (stride == nullptr || origin == nullptr) return std::nullopt;
  const Interval* step = DatumGetIntervalP(stride->constvalue);
  const Timestamp start = DatumGetTimestamp(origin->constvalue);
  constexpr int max_days = 100000;
  if (step->month != 0 || step->day < 0 || step->day > max_days || step->time < 0 ||
      step->time > max_days * USECS_PER_DAY || TIMESTAMP_NOT_FINITE(start)) {
    return std::nullopt;
  }
  const int64 width = step->day * USECS_PER_DAY + step->time;
  if (width == 0) return std::nullopt;
  return Reading{nth<Node>(call->args, 1), {0, width, start % width}, Zone::utc(), true};
}

std::optional<Reading> read_call(const FuncExpr* call, const Zone& session) {
  const auto by_unit = [&](bool truncates, const Zone& zone) -> std::optional<Reading> {
    const auto unit = grid_of_unit(text_at(call, 0), truncates);
    if (!unit) return std::nullopt;
    return Reading{nth<Node>(call->args, 1), unit->first, zone, unit->second};
  };
  switch (call->funcid) {
    case F_DATE_TRUNC_TEXT_TIMESTAMP:
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
      return by_unit(true, session);
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
      return constant_at(call, 2) ? by_unit(true, Zone::named(constant_at(call, 2))) : std::nullopt;
    case F_EXTRACT_TEXT_DATE:
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_EXTRACT_TEXT_TIMESTAMPTZ:
    case F_DATE_PART_TEXT_DATE:
    case F_DATE_PART_TEXT_TIMESTAMP:
    case F_DATE_PART_TEXT_TIMESTAMPTZ:
      return by_unit(false, session);
    case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
    case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
      return read_bin(call);
    case F_DATE_TIMESTAMP:
    case F_DATE_TIMESTAMPTZ:
      return Reading{nth<Node>(call->args, 0), {}, session, true};
    case F_TO_CHAR_TIMESTAMP_TEXT:
    case F_TO_CHAR_TIMESTAMPTZ_TEXT: {
      const std::optional<Grid> grid = grid_of_format(text_at(call, 1));
      if (!grid) return std::nullopt;
      return Reading{nth<Node>(call->args, 0), *grid, session, false};
    }
    default:
      return std::nullopt;
  }
}

// The same reading, of what a cast from date or an AT TIME ZONE makes its source from.
std::optional<Reading> look_through(Reading reading, const Zone& session) {
  const FuncExpr* call = as<FuncExpr>(reading.source);
  if (call == nullptr) return std::nullopt;
  if (call->funcid == F_TIMEZONE_TEXT_TIMESTAMPTZ && constant_at(call, 0) != nullptr) {
    reading.source = nth<Node>(call->args, 1);
    reading.zone = Zone::named(constant_at(call, 0));
    return reading;
  }
  const bool keeps_date =
      call->funcid == F_TIMESTAMP_DATE ||
      (call->funcid == F_TIMESTAMPTZ_DATE && reading.zone.is_session() && session.has_every_day());
  if (!keeps_date || !reading.grid.has_whole_days()) return std::nullopt;
  reading.source = nth<Node>(call->args, 0);
  return reading;
}

Readings readings_of(const Node* expr, const Zone& session) {
  Readings readings;
  const FuncExpr* call = as<FuncExpr>(expr);
  const std::optional<Reading> direct = call != nullptr ? read_call(call, session) : std::nullopt;
  if (!direct) return readings;
  readings.push_back(*direct);
  if (const auto deeper = look_through(*direct, session)) readings.push_back(*deeper);
  if (call->funcid == F_DATE_TIMESTAMP || call->funcid == F_DATE_TIMESTAMPTZ) {
    // date_trunc(...)::date loses nothing, if both are on one clock.
    const Readings inner = readings_of(direct->source, session);
    if (!inner.empty() && inner[0].floor && inner[0].grid.has_whole_days() &&
        (call->funcid == F_DATE_TIMESTAMP || inner[0].zone.is_session())) {
      readings.insert(readings.end(), inner.begin(), inner.end());
    }
  }
  return readings;
}

bool tiles(const Grid& fine, const Grid& coarse) {
  if (fine.months > 0) return coarse.months > 0 && coarse.months % fine.months == 0;
  const int64 width = coarse.months > 0 ? USECS_PER_DAY : coarse.width;
  return width % fine.width == 0 && (coarse.origin - fine.origin) % fine.width == 0;
}

// Whether the stored start of a bucket leads back to a time in that bucket.
bool is_usable(const Reading& stored, const Bucket& bucket) {
  if (!stored.floor) return false;
  if (type_of(stored.source) != TIMESTAMPTZOID || stored.grid.has_whole_days() ||
      stored.zone.fixed_offset()) {
    return true;
  }
  return type_of(bucket.stored) == TIMESTAMPTZOID && stored.zone.jumps_only_at(stored.grid.width);
}

bool determines(const Reading& stored, const Reading& wanted) {
  if (type_of(stored.source) != TIMESTAMPTZOID || stored.zone.same_as(wanted.zone)) {
    return tiles(stored.grid, wanted.grid);
  }
  const std::optional<int64> from = stored.zone.fixed_offset();
  const std::optional<int64> to = wanted.zone.fixed_offset();
  if (!from || !to || (stored.grid.months > 0 && *from != *to)) return false;
  Grid shifted = stored.grid;
  shifted.origin += *to - *from;
  return tiles(shifted, wanted.grid);
}

// `expr` with a time from the bucket in place of the source.
Node* with_bucket(const Node* expr, const Node* source, const Reading& stored,
                  const Bucket& bucket) {
  const Oid type = type_of(source);
  Node* time = as_node(bucket.stored);
  if (type == TIMESTAMPTZOID && type_of(time) != type) {
    time = stored.zone.instant_of(convert(time, TIMESTAMPOID));
  }
  time = conform(convert(time, type), source);
  return replace_nodes(expr, [&](Node* node, int) { return equal(node, source) ? time : nullptr; });
}

// Boundaries are worked out only for years that every calendar routine handles alike.
bool is_ordinary(int64 time) {
  constexpr int64 years = 1900 * 365 * USECS_PER_DAY;
  return time > -years && time < 4 * years;
}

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

std::optional<Rounded> round_inward(const Bound& bound, const Reading& stored, const Zone& session,
                                    SameValue same) {
  const bool zoned = type_of(stored.source) == TIMESTAMPTZOID;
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
    if (reading.floor && type_of(bound.operand) != TIMESTAMPTZOID &&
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
  if (starts.empty() || !starts[0].floor || !determines(stored, starts[0])) return nullptr;
  const bool is_exact = type_of(stored.source) != TIMESTAMPTZOID || stored.zone.fixed_offset() ||
                        (stored.grid.has_whole_days() && stored.zone.has_plain_midnights());
  return is_exact ? test->left : nullptr;
}

// date_trunc(unit, time), or the start of the unit after that.
Node* start_near(const char* unit, Interval length, Node* time, bool after) {
  const Oid type = exprType(time);
  if (after) {
    Const* step = makeNullConst(INTERVALOID, -1, InvalidOid);
    step->constisnull = false;
    step->constvalue = PointerGetDatum(create<Interval>(length));
    const Oid plus = OpernameGetOprid(SystemFuncName(pstrdup("+")), type, INTERVALOID);
    time = as_node(
        make_opclause(plus, type, false, as_expr(time), as_expr(step), InvalidOid, InvalidOid));
    set_opfuncid(cast<OpExpr>(time));
  }
  Const* name =
      makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(unit), false, false);
  return as_node(makeFuncExpr(
      type == TIMESTAMPOID ? F_DATE_TRUNC_TEXT_TIMESTAMP : F_DATE_TRUNC_TEXT_TIMESTAMPTZ, type,
      list_of(name, time), InvalidOid, DEFAULT_COLLATION_OID, COERCE_EXPLICIT_CALL));
}

// A bound by the clock is rounded as the query runs, to the shortest unit that the buckets tile:
//     t > now() - '7 days'    admits    t >= date_trunc('day', now() - '7 days' + '1 day')
Node* round_clock_inward(const Node* condition, const Reading& stored, const Zone& session,
                         SameValue same) {
  std::optional<Comparison> test = as_comparison(condition);
  if (!test || test->strategy == BTEqualStrategyNumber || test->strategy == not_equal_strategy)
    return nullptr;
  if (is_near_now(test->left)) {
    std::swap(test->left, test->right);
    test->strategy = BTCommuteStrategyNumber(test->strategy);
  }
  if (!is_near_now(test->right) || type_of(test->left) != exprType(test->right)) return nullptr;

  const bool lower = test->strategy > BTEqualStrategyNumber;
  constexpr std::array<std::pair<const char*, Interval>, 7> units = {{
      {"minute", {.time = USECS_PER_MINUTE}},
      {"hour", {.time = USECS_PER_HOUR}},
      {"day", {.day = 1}},
      {"week", {.day = 7}},
      {"month", {.month = 1}},
      {"quarter", {.month = 3}},
      {"year", {.month = MONTHS_PER_YEAR}},
  }};
  for (const auto& [unit, length] : units) {
    Node* rounded =
        make_comparison(test->left, lower ? BTGreaterEqualStrategyNumber : BTLessStrategyNumber,
                        start_near(unit, length, copy(test->right), lower));
    if (bounded_by_start(rounded, stored, session, same) != nullptr) return rounded;
  }
  return nullptr;
}

Node* make_bound(const Bound& bound, int64 edge) {
  const Oid type = type_of(bound.operand);
  Const* constant = makeNullConst(type, -1, InvalidOid);
  constant->constisnull = false;
  constant->constvalue = type == DATEOID
                             ? DateADTGetDatum(static_cast<DateADT>(edge / USECS_PER_DAY))
                             : TimestampGetDatum(edge);
  return make_comparison(
      bound.operand, bound.lower ? BTGreaterEqualStrategyNumber : BTLessStrategyNumber, constant);
}

}  // namespace

Node* over_bucket(const Node* expr, const Bucket& bucket, SameValue same) {
  if (!IsA(bucket.definition, FuncExpr)) return nullptr;
  const Zone session = Zone::of_session(bucket.session_zone);
  for (const Reading& stored : readings_of(bucket.definition, session)) {
    if (!is_usable(stored, bucket)) continue;
    if (const NullTest* test = as<NullTest>(expr);
        test != nullptr && same(as_node(test->arg), stored.source)) {
      return make_null_test(bucket.stored, test->nulltesttype);
    }
    for (const Reading& wanted : readings_of(expr, session)) {
      if (same(wanted.source, stored.source) && determines(stored, wanted)) {
        return with_bucket(expr, wanted.source, stored, bucket);
      }
    }
    if (const Node* time = bounded_by_start(expr, stored, session, same))
      return with_bucket(expr, time, stored, bucket);
    const std::optional<Bound> bound = as_bound(expr, session);
    const auto rounded = bound ? round_inward(*bound, stored, session, same) : std::nullopt;
    if (rounded && rounded->edge == bound->edge)
      return with_bucket(expr, rounded->source, stored, bucket);
  }
  return nullptr;
}

Node* whole_buckets_of(const Node* bound, const Bucket& bucket, SameValue same) {
  const Zone session = Zone::of_session(bucket.session_zone);
  const std::optional<Bound> given = as_bound(bound, session);
  for (const Reading& stored : readings_of(bucket.definition, session)) {
    if (!is_usable(stored, bucket)) continue;
    if (Node* rounded = round_clock_inward(bound, stored, session, same)) return rounded;
    const auto rounded = given ? round_inward(*given, stored, session, same) : std::nullopt;
    if (rounded && is_ordinary(rounded->edge)) return make_bound(*given, rounded->edge);
  }
  return nullptr;
}

}  // namespace livemv
