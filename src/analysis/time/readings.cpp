#include "analysis/time/readings.hpp"

#include <charconv>

#include "analysis/definition/other_extensions.hpp"
#include "analysis/time/clock.hpp"

namespace livemv {
namespace {

constexpr int64 first_monday = 2 * USECS_PER_DAY;

constexpr int64 unix_epoch = (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY;
constexpr int64 year_length = 365 * USECS_PER_DAY;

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

// The grid that a constant stride makes from an origin.
std::optional<Grid> grid_of_stride(const Const* stride, int64 origin) {
  if (stride == nullptr || !is_short_interval(as_node(stride)) || TIMESTAMP_NOT_FINITE(origin))
    return std::nullopt;
  const Interval* step = DatumGetIntervalP(stride->constvalue);
  const int64 width = step->day * USECS_PER_DAY + step->time;
  if (step->month != 0 || step->day < 0 || step->time < 0 || width == 0) return std::nullopt;
  return Grid{0, width, origin % width};
}

std::optional<Reading> read_bin(const FuncExpr* call) {
  const Const* origin = constant_at(call, 2);
  const std::optional<Grid> grid =
      origin != nullptr
          ? grid_of_stride(constant_at(call, 0), DatumGetTimestamp(origin->constvalue))
          : std::nullopt;
  if (!grid) return std::nullopt;
  return Reading{nth<Node>(call->args, 1), *grid, Zone::utc(), true};
}

// TimescaleDB counts months from January, and shorter strides from a Monday or a given origin.
std::optional<Reading> read_time_bucket(const FuncExpr* call) {
  const Const* stride = constant_at(call, 0);
  const Const* third = list_length(call->args) == 3 ? constant_at(call, 2) : nullptr;
  if (stride == nullptr || list_length(call->args) != (third != nullptr ? 3 : 2))
    return std::nullopt;
  Node* time = nth<Node>(call->args, 1);
  if (third != nullptr && third->consttype == type_of(time) && type_of(time) != DATEOID)
    return read_bin(call);
  const Interval* step = DatumGetIntervalP(stride->constvalue);
  const bool has_months =
      step->month > 0 && MONTHS_PER_YEAR % step->month == 0 && step->day == 0 && step->time == 0;
  const std::optional<Grid> grid =
      has_months ? Grid{step->month} : grid_of_stride(stride, first_monday);
  if (!grid || (third != nullptr && third->consttype != TEXTOID)) return std::nullopt;
  const Zone zone = third != nullptr ? Zone::named(third) : Zone::utc();
  if ((third != nullptr || type_of(time) == DATEOID) && !grid->has_whole_days())
    return std::nullopt;
  return Reading{time, *grid, zone, true};
}

// A whole number of seconds, as microseconds.
std::optional<int64> seconds_in(const Node* expr) {
  const Const* constant = as<Const>(expr);
  if (constant == nullptr || constant->constisnull || constant->consttype != NUMERICOID)
    return std::nullopt;
  const std::string_view digits = DatumGetCString(DirectFunctionCall1(
      numeric_out, DirectFunctionCall1(numeric_trim_scale, constant->constvalue)));
  int32 seconds = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), seconds);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return seconds * USECS_PER_SEC;
}

// The other operand of a call of this function with a whole number of seconds, and those.
std::optional<std::pair<Node*, int64>> with_seconds(const Node* expr, Oid function, bool commutes) {
  const auto* call = as<OpExpr>(expr);
  if (call == nullptr || get_opcode(call->opno) != function) return std::nullopt;
  for (int side = 1; side >= (commutes ? 0 : 1); --side) {
    if (const std::optional<int64> seconds = seconds_in(nth<Node>(call->args, side)))
      return std::pair{nth<Node>(call->args, 1 - side), *seconds};
  }
  return std::nullopt;
}

// floor((extract(epoch FROM time) + offset) / width). A quotient has sixteen digits or more, so it
// can tell a bucket's last microsecond from the next bucket only for some centuries.
std::optional<Reading> read_epoch_number(const Node* expr) {
  constexpr int64 furthest_epoch = 600 * year_length;
  const auto* floor = as<FuncExpr>(expr);
  if (floor == nullptr || floor->funcid != F_FLOOR_NUMERIC) return std::nullopt;
  const auto quotient = with_seconds(nth<Node>(floor->args, 0), F_NUMERIC_DIV, false);
  if (!quotient || quotient->second <= 0) return std::nullopt;
  const auto later = with_seconds(quotient->first, F_NUMERIC_ADD, true);
  const auto earlier = with_seconds(quotient->first, F_NUMERIC_SUB, false);
  const auto* epoch =
      as<FuncExpr>(later ? later->first : (earlier ? earlier->first : quotient->first));
  if (epoch == nullptr ||
      (epoch->funcid != F_EXTRACT_TEXT_TIMESTAMP && epoch->funcid != F_EXTRACT_TEXT_TIMESTAMPTZ) ||
      text_at(epoch, 0) == nullptr || pg_strcasecmp(text_at(epoch, 0), "epoch") != 0) {
    return std::nullopt;
  }
  const int64 origin = unix_epoch - (later ? later->second : (earlier ? -earlier->second : 0));
  return Reading{nth<Node>(epoch->args, 1),
                 {0, quotient->second, origin % quotient->second},
                 Zone::utc(),
                 false,
                 Span{origin - furthest_epoch, origin + furthest_epoch}};
}

// That number times its width is the epoch of the bucket's start, and to_timestamp() of it the
// start.
std::optional<Reading> read_epoch_start(const Node* expr) {
  const auto* call = as<FuncExpr>(expr);
  const bool is_time = call != nullptr && call->funcid == F_TO_TIMESTAMP_FLOAT8;
  const auto* cast = is_time ? as<FuncExpr>(linitial(call->args)) : nullptr;
  if (cast != nullptr && cast->funcid == F_FLOAT8_NUMERIC) expr = nth<Node>(cast->args, 0);
  const auto product = with_seconds(expr, F_NUMERIC_MUL, true);
  std::optional<Reading> reading = product ? read_epoch_number(product->first) : std::nullopt;
  if (!reading || reading->grid.width != product->second ||
      type_of(reading->source) != TIMESTAMPTZOID ||
      (unix_epoch - reading->grid.origin) % reading->grid.width != 0) {
    return std::nullopt;
  }
  // An offset by whole buckets would give another bucket's start.
  reading->floor = reading->valid.from + reading->valid.to == 2 * unix_epoch;
  return reading;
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
    case F_FLOOR_NUMERIC:
      return read_epoch_number(as_node(call));
    case F_TO_TIMESTAMP_FLOAT8:
      return read_epoch_start(as_node(call));
    default:
      return is_time_bucket(call) ? read_time_bucket(call) : std::nullopt;
  }
}

// Of `time + interval`. Months and days are added on the session's clock.
std::optional<Reading> look_through_move(Reading reading, const OpExpr* move, const Zone& session) {
  const Oid function = get_opcode(move->opno);
  const bool adds = function == F_TIMESTAMP_PL_INTERVAL || function == F_TIMESTAMPTZ_PL_INTERVAL;
  if ((!adds && function != F_TIMESTAMP_MI_INTERVAL && function != F_TIMESTAMPTZ_MI_INTERVAL) ||
      !is_short_interval(nth<Node>(move->args, 1)) || !reading.valid.contains({})) {
    return std::nullopt;
  }
  const Interval* step = DatumGetIntervalP(nth<Const>(move->args, 1)->constvalue);
  const bool is_by_calendar = step->month != 0 || step->day != 0;
  Grid& grid = reading.grid;
  if (type_of(reading.source) == TIMESTAMPTZOID) {
    const bool is_steady = reading.zone.fixed_offset().has_value();
    const bool keeps_days = step->time == 0 && grid.has_whole_days() && session.skips_within_days();
    if (is_by_calendar ? !reading.zone.same_as(session) || !(is_steady || keeps_days) : !is_steady)
      return std::nullopt;
  }
  const int64 length = (adds ? 1 : -1) * ((step->day * USECS_PER_DAY) + step->time);
  if (grid.months > 0 && length == 0) {
    grid.months = std::gcd(grid.months, step->month);
  } else {
    if (grid.months > 0) grid = {};
    grid.origin = (grid.origin - length) % grid.width;
    // Months move each day as a whole, and by any number of days.
    if (step->month != 0) grid.width = std::gcd(grid.width, USECS_PER_DAY);
  }
  reading.source = nth<Node>(move->args, 0);
  reading.floor = false;
  return reading;
}

}  // namespace

std::optional<Reading> look_through(Reading reading, const Zone& session) {
  if (const auto* move = as<OpExpr>(reading.source))
    return look_through_move(reading, move, session);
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
  check_stack_depth();
  Readings readings;
  const FuncExpr* call = as<FuncExpr>(expr);
  const std::optional<Reading> direct =
      call != nullptr ? read_call(call, session) : read_epoch_start(expr);
  for (std::optional<Reading> each = direct; each; each = look_through(*each, session))
    readings.push_back(*each);
  if (direct && call != nullptr &&
      (call->funcid == F_DATE_TIMESTAMP || call->funcid == F_DATE_TIMESTAMPTZ)) {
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

// Across two zones, each clock must keep its place within the stored buckets, and so may jump only
// by whole buckets and between two of them.
bool determines(const Reading& stored, const Reading& wanted, const Span& span) {
  if (!stored.valid.contains(span) || !wanted.valid.contains(span)) return false;
  if (type_of(stored.source) != TIMESTAMPTZOID || stored.zone.same_as(wanted.zone)) {
    return tiles(stored.grid, wanted.grid);
  }
  const Grid& grid = stored.grid;
  const auto offset_of = [&](const Zone& zone) {
    if (zone.fixed_offset() || grid.months > 0 || grid.width > USECS_PER_HOUR)
      return zone.fixed_offset();
    // A bucket begins before its times do.
    return zone.offset_modulo(grid.width, std::max(span.from, PG_INT64_MIN / 2) - grid.width,
                              span.to);
  };
  const std::optional<int64> from = offset_of(stored.zone);
  const std::optional<int64> to = offset_of(wanted.zone);
  if (!from || !to || (grid.months > 0 && *from != *to)) return false;
  Grid shifted = grid;
  shifted.origin += *to - *from;
  return tiles(shifted, wanted.grid) &&
         (stored.zone.fixed_offset() || grid.origin % grid.width == 0) &&
         (wanted.zone.fixed_offset() || shifted.origin % grid.width == 0);
}

Span span_of(const Node* time, const List* conditions) {
  // No zone's clock is as far as this from any other.
  constexpr int64 slack = 2 * USECS_PER_DAY;
  Span span;
  for (const Node* condition : each<Node>(conditions)) {
    std::optional<Comparison> test = as_comparison(condition);
    if (!test || test->strategy == not_equal_strategy) continue;
    if (!equal(test->left, time)) {
      std::swap(test->left, test->right);
      test->strategy = BTCommuteStrategyNumber(test->strategy);
    }
    const std::optional<std::pair<int64, int64>> bound =
        equal(test->left, time) ? range_of_time(test->right) : std::nullopt;
    if (!bound) continue;
    if (test->strategy >= BTEqualStrategyNumber)
      span.from = std::max(span.from, bound->first - slack);
    if (test->strategy <= BTEqualStrategyNumber) span.to = std::min(span.to, bound->second + slack);
  }
  return span;
}

}  // namespace livemv
