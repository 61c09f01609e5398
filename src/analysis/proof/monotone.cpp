// A range is carried backwards through the calls, as two doubles. Each step widens it by more than
// the call's own rounding, and ours, could have lost.
#include "analysis/proof/monotone.hpp"

#include "analysis/definition/other_extensions.hpp"
#include "analysis/form/expression.hpp"
#include "analysis/time/readings.hpp"
#include "pg/catalogs.hpp"

namespace livemv {
namespace {

using Step = Monotone::Step;
using Steps = Vector<Step>;

constexpr double second = USECS_PER_SEC;
constexpr double day = USECS_PER_DAY;
constexpr double unix_epoch = (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * day;

Oid base_type_of(const Node* expr) { return getBaseType(exprType(expr)); }

bool is_number(Oid type) {
  return is_integer(type) || type == NUMERICOID || type == FLOAT4OID || type == FLOAT8OID;
}

bool is_moment(Oid type) {
  return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

// None for a value that is not finite.
std::optional<double> as_double(Datum value, Oid type) {
  double number = NAN;
  if (type == INT2OID) number = DatumGetInt16(value);
  if (type == INT4OID) number = DatumGetInt32(value);
  if (type == INT8OID) number = static_cast<double>(DatumGetInt64(value));
  if (type == FLOAT4OID) number = DatumGetFloat4(value);
  if (type == FLOAT8OID) number = DatumGetFloat8(value);
  if (type == NUMERICOID)
    number = DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
  if (type == DATEOID && !DATE_NOT_FINITE(DatumGetDateADT(value)))
    number = DatumGetDateADT(value) * day;
  if ((type == TIMESTAMPOID || type == TIMESTAMPTZOID) &&
      !TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value))) {
    number = static_cast<double>(DatumGetTimestamp(value));
  }
  return std::isfinite(number) ? std::optional(number) : std::nullopt;
}

template <class T>
T saturated(double whole) {
  using Limits = std::numeric_limits<T>;
  if (whole <= static_cast<double>(Limits::min())) return Limits::min();
  return whole >= static_cast<double>(Limits::max()) ? Limits::max() : static_cast<T>(whole);
}

// A whole number is rounded inwards, which loses no value. The ends of a time's range are its
// infinities.
Datum as_bound(double number, Oid type, bool is_low) {
  if (type == FLOAT4OID) return Float4GetDatum(static_cast<float>(number));
  if (type == FLOAT8OID) return Float8GetDatum(number);
  if (type == NUMERICOID) return DirectFunctionCall1(float8_numeric, Float8GetDatum(number));
  if (type == DATEOID) number /= day;
  number = is_low ? std::ceil(number) : std::floor(number);
  if (type == INT2OID) return Int16GetDatum(saturated<int16>(number));
  if (type == INT4OID || type == DATEOID) return Int32GetDatum(saturated<int32>(number));
  return Int64GetDatum(saturated<int64>(number));
}

const Const* constant_in(const Node* expr) {
  if (tables_of(expr) != nullptr) return nullptr;
  const Const* constant = as<Const>(fold_expression(expr));
  return constant != nullptr && !constant->constisnull ? constant : nullptr;
}

std::optional<double> number_in(const Node* expr) {
  const Const* constant = is_number(exprType(expr)) ? constant_in(expr) : nullptr;
  return constant != nullptr ? as_double(constant->constvalue, constant->consttype) : std::nullopt;
}

// The unit that date_trunc or extract is given, or -1.
int unit_in(const Node* expr) {
  const Const* constant = constant_in(expr);
  if (constant == nullptr) return -1;
  const char* name = text_of(constant);
  char* lower = downcase_truncate_identifier(name, static_cast<int>(strlen(name)), false);
  int unit = -1;
  if (DecodeUnits(0, lower, &unit) == UNKNOWN_FIELD) DecodeSpecial(0, lower, &unit);
  return unit;
}

std::optional<double> longest_of(int unit) {
  constexpr std::array<std::pair<int, double>, 10> lengths{{{DTK_MILLISEC, 1000},
                                                            {DTK_SECOND, second},
                                                            {DTK_MINUTE, 60 * second},
                                                            {DTK_HOUR, 3600 * second},
                                                            {DTK_DAY, day},
                                                            {DTK_WEEK, 7 * day},
                                                            {DTK_MONTH, 31 * day},
                                                            {DTK_QUARTER, 92 * day},
                                                            {DTK_YEAR, 366 * day},
                                                            {DTK_DECADE, 3660 * day}}};
  const auto* found = std::ranges::find(lengths, unit, &std::pair<int, double>::first);
  return found != lengths.end() ? std::optional(found->second) : std::nullopt;
}

// A shift of an instant's wall clock.
void add_local_shift(Steps& steps, double low, double high, const Const* zone) {
  steps.push_back({.kind = Step::to_wall_clock, .zone = zone});
  steps.push_back({Step::shift, low, high});
  steps.push_back({.kind = Step::to_instant, .zone = zone});
}

// Each of the next functions undoes one call of a built-in function, and returns its argument or
// null.

Node* undo_truncation(const List* operands, Steps& steps) {
  const std::optional<double> length = longest_of(unit_in(nth<Node>(operands, 0)));
  Node* time = nth<Node>(operands, 1);
  const bool names_zone = list_length(operands) == 3;
  const Const* zone = names_zone ? constant_in(nth<Node>(operands, 2)) : nullptr;
  if (!length || (names_zone && zone == nullptr)) return nullptr;
  // A unit under a day keeps the offset of the time itself.
  if (base_type_of(time) == TIMESTAMPTZOID && *length >= day) {
    add_local_shift(steps, 0, *length, zone);
  } else {
    steps.push_back({Step::shift, 0, *length});
  }
  return time;
}

Node* undo_time_cast(Node* time, Oid result, Steps& steps) {
  const bool from_instant = base_type_of(time) == TIMESTAMPTZOID;
  if (result == DATEOID) steps.push_back({Step::shift, 0, day});
  if (from_instant) steps.push_back({Step::to_instant});
  if (result == TIMESTAMPTZOID) steps.push_back({Step::to_wall_clock});
  return time;
}

Node* undo_interval(Node* time, const Const* step, int sign, Steps& steps) {
  const Interval* span = DatumGetIntervalP(step->constvalue);
  if (std::abs(int64{span->month}) > 12000) return nullptr;  // which an infinite one is too
  const double mean =
      -sign * ((span->month * 30.436875 + span->day) * day + static_cast<double>(span->time));
  const double slack = span->month != 0 ? 7 * day : 0;
  // The calendar's part is added on the wall clock, which no zone moves by more than a day.
  const bool is_local =
      base_type_of(time) == TIMESTAMPTZOID && (span->month != 0 || span->day != 0);
  const double reach = slack + (is_local ? 2 * day : 0);
  steps.push_back({Step::shift, mean - reach, mean + reach});
  return time;
}

Node* undo_time_call(std::string_view name, const List* operands, Oid result, Steps& steps) {
  Node* first = nth<Node>(operands, 0);
  if (list_length(operands) == 1) {
    if (name == "to_timestamp") {
      steps.push_back({Step::shift, -unix_epoch - 1, -unix_epoch + 1});
      steps.push_back({Step::scale, 1 / second});
      return first;
    }
    const bool is_cast = name == "date" || name == "timestamp" || name == "timestamptz";
    return is_cast && is_moment(base_type_of(first)) ? undo_time_cast(first, result, steps)
                                                     : nullptr;
  }
  Node* other = nth<Node>(operands, 1);
  if (name == "date_trunc") return undo_truncation(operands, steps);
  if ((name == "+" || name == "-") && is_moment(base_type_of(first))) {
    const Const* step = constant_in(other);
    const int sign = name == "+" ? 1 : -1;
    if (step != nullptr && step->consttype == INTERVALOID)
      return undo_interval(first, step, sign, steps);
    if (step == nullptr || step->consttype != INT4OID) return nullptr;
    const double days = -sign * day * DatumGetInt32(step->constvalue);
    steps.push_back({Step::shift, days, days});
    return first;
  }
  const Const* setting = constant_in(first);
  if (name == "timezone" && setting != nullptr && setting->consttype == TEXTOID) {
    steps.push_back(
        {.kind = result == TIMESTAMPOID ? Step::to_instant : Step::to_wall_clock, .zone = setting});
    return other;
  }
  if (name != "date_bin" || setting == nullptr || constant_in(nth<Node>(operands, 2)) == nullptr)
    return nullptr;
  const Interval* stride = DatumGetIntervalP(setting->constvalue);
  steps.push_back({Step::shift, 0, stride->day * day + static_cast<double>(stride->time)});
  return other;
}

Node* undo_field(const List* operands, Steps& steps) {
  const int unit = unit_in(nth<Node>(operands, 0));
  Node* time = nth<Node>(operands, 1);
  if (!is_moment(base_type_of(time))) return nullptr;
  if (unit == DTK_YEAR) return steps.push_back({Step::year}), time;
  if (unit != DTK_EPOCH) return nullptr;
  steps.push_back({Step::scale, second});
  steps.push_back({Step::shift, unix_epoch - 1, unix_epoch + 1});
  return time;
}

Node* undo_rounding(std::string_view name, Node* number, Oid result, Steps& steps) {
  const bool is_cast = name == "int2" || name == "int4" || name == "int8" || name == "float4" ||
                       name == "float8" || name == "numeric";
  if (name == "floor" || name == "ceil" || name == "ceiling") {
    steps.push_back({Step::shift, name == "floor" ? 0.0 : -1.0, name == "floor" ? 1.0 : 0.0});
  } else if (name == "trunc") {
    steps.push_back({Step::truncation, -1, 1});
  } else if (name == "round" ||
             (is_cast && is_integer(result) && !is_integer(base_type_of(number)))) {
    steps.push_back({Step::shift, -0.5, 0.5});
  } else if (is_cast || name == "-") {
    steps.push_back({Step::scale, is_cast ? 1.0 : -1.0});
  } else {
    return nullptr;
  }
  return number;
}

// The name of a built-in function or operator, or nothing.
std::string_view built_in_name(const Node* expr) {
  if (const auto* call = as<FuncExpr>(expr); call != nullptr && is_built_in(call->funcid))
    return get_func_name(call->funcid);
  if (const auto* call = as<OpExpr>(expr); call != nullptr && is_built_in(call->opno))
    return get_opname(call->opno);
  return {};
}

Node* undo_arithmetic(std::string_view name, Node* left, Node* right, Oid result, Steps& steps) {
  if (name == "-" && built_in_name(right) == "%" && equal(linitial(operands_of(right)), left)) {
    const std::optional<double> width = number_in(nth<Node>(operands_of(right), 1));
    if (!width) return nullptr;
    return steps.push_back({Step::truncation, -std::abs(*width), std::abs(*width)}), left;
  }
  if ((name == "+" || name == "*") && number_in(left)) std::swap(left, right);
  const std::optional<double> constant = number_in(right);
  if (!constant || (*constant == 0 && name != "+" && name != "-")) return nullptr;
  if (name == "+" || name == "-") {
    const double offset = name == "+" ? -*constant : *constant;
    steps.push_back({Step::shift, offset, offset});
  } else if (name == "*") {
    steps.push_back({Step::scale, 1 / *constant});
  } else if (name == "/" || name == "div") {
    if (is_integer(result) || name == "div") steps.push_back({Step::truncation, -1, 1});
    steps.push_back({Step::scale, *constant});
  } else {
    return nullptr;
  }
  return left;
}

Node* undo_time_bucket(const Node* call, Steps& steps) {
  const Readings readings = readings_of(fold_expression(call), Zone::of_session(nullptr));
  if (readings.empty()) return nullptr;
  const Grid& grid = readings.front().grid;
  const double length = grid.months > 0 ? grid.months * 31 * day : static_cast<double>(grid.width);
  const double slack = readings.front().zone.fixed_offset() ? 0 : day;
  steps.push_back({Step::shift, -slack, length + slack});
  return nth<Node>(operands_of(call), 1);
}

Node* undo_call(const Node* call, Steps& steps) {
  if (IsA(call, FuncExpr) && is_time_bucket(cast<FuncExpr>(call)))
    return undo_time_bucket(call, steps);
  const std::string_view name = built_in_name(call);
  const List* operands = operands_of(call);
  const Oid result = exprType(call);
  if (name.empty() || operands == NIL) return nullptr;
  if (is_moment(result)) return undo_time_call(name, operands, result, steps);
  if (name == "extract" || name == "date_part") return undo_field(operands, steps);
  if (!is_number(result) || list_length(operands) > 2) return nullptr;
  for (const Node* operand : each<Node>(operands)) {
    if (!is_number(base_type_of(operand))) return nullptr;
  }
  Node* first = nth<Node>(operands, 0);
  return list_length(operands) == 1
             ? undo_rounding(name, first, result, steps)
             : undo_arithmetic(name, first, nth<Node>(operands, 1), result, steps);
}

struct Range {
  double low;
  double high;
};

std::optional<Range> undone(const Step& step, Range range) {
  const auto [low, high] = range;
  switch (step.kind) {
    case Step::shift:
      return Range{low + step.low, high + step.high};
    case Step::truncation:
      return Range{low + (low <= 0 ? step.low : 0), high + (high >= 0 ? step.high : 0)};
    case Step::scale:
      return Range{std::min(low * step.low, high * step.low),
                   std::max(low * step.low, high * step.low)};
    case Step::year:
      if (low <= 0) return std::nullopt;
      return Range{((low - 2000) * 365.2425 - 10) * day, ((high - 1999) * 365.2425 + 10) * day};
    case Step::to_instant:
    case Step::to_wall_clock:
      break;
  }
  if (low < -10000 * 365 * day || high > 10000 * 365 * day) return std::nullopt;
  const Zone zone = step.zone != nullptr ? Zone::named(step.zone)
                                         : Zone::of_session(pg_get_timezone_name(session_timezone));
  const auto offsets = zone.offsets_near(static_cast<int64>(low), static_cast<int64>(high));
  if (!offsets) return std::nullopt;
  const auto least = static_cast<double>(offsets->first);
  const auto most = static_cast<double>(offsets->second);
  return step.kind == Step::to_instant ? Range{low - most, high - least}
                                       : Range{low + least, high + most};
}

}  // namespace

Node* Monotone::peel(const Node* expr) {
  if (steps_.empty()) value_type_ = base_type_of(expr);
  for (;;) {
    CHECK_FOR_INTERRUPTS();
    // A cast that keeps the bytes, as from oid to integer, need not keep the order.
    if (base_type_of(unlabelled(expr)) == base_type_of(expr)) expr = unlabelled(expr);
    argument_type_ = base_type_of(expr);
    if (argument_type_ == FLOAT4OID) tolerance_ = 1e-5;
    const Node* argument = undo_call(expr, steps_);
    if (argument == nullptr) return as_node(expr);
    expr = argument;
  }
}

std::optional<std::pair<Datum, Datum>> Monotone::arguments_between(Datum low, Datum high) const {
  const auto widened = [&](Range range, double size) {
    const double error =
        tolerance_ * std::max({std::abs(range.low), std::abs(range.high), size, 1e-20});
    return Range{range.low - error, range.high + error};
  };
  const std::optional<double> least = as_double(low, value_type_);
  const std::optional<double> greatest = as_double(high, value_type_);
  if (!least || !greatest) return std::nullopt;
  Range range = widened({*least, *greatest}, 0);
  for (const Step& step : steps_) {
    const std::optional<Range> before = undone(step, range);
    if (!before) return std::nullopt;
    range = widened(*before, step.kind == Step::shift ? std::abs(step.low) : 0);
    if (!(std::abs(range.low) < 1e30 && std::abs(range.high) < 1e30)) return std::nullopt;
  }
  return std::pair{as_bound(range.low, argument_type_, true),
                   as_bound(range.high, argument_type_, false)};
}

const Var* ranged_column(const Node* expr) { return as<Var>(Monotone().peel(expr)); }

}  // namespace livemv
