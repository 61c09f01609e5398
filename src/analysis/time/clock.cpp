#include "analysis/time/clock.hpp"

namespace livemv {
namespace {

constexpr int max_moves = 4;
constexpr int64 max_years = 100;

bool is_timestamp_of_transaction(const Node* expr) {
  if (const auto* call = as<FuncExpr>(expr))
    return call->funcid == F_NOW || call->funcid == F_TRANSACTION_TIMESTAMP;
  const auto* value = as<SQLValueFunction>(expr);
  return value != nullptr &&
         (value->op == SVFOP_CURRENT_TIMESTAMP || value->op == SVFOP_LOCALTIMESTAMP);
}

// The time that an expression adds a short interval to, or takes one from; or null.
const Node* moved_time(const Node* expr) {
  const auto* move = as<OpExpr>(expr);
  switch (move != nullptr ? get_opcode(move->opno) : InvalidOid) {
    case F_TIMESTAMP_PL_INTERVAL:
    case F_TIMESTAMP_MI_INTERVAL:
    case F_TIMESTAMPTZ_PL_INTERVAL:
    case F_TIMESTAMPTZ_MI_INTERVAL:
      return is_short_interval(nth<Node>(move->args, 1)) ? nth<Node>(move->args, 0) : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace

bool is_short_interval(const Node* expr) {
  const Const* constant = as<Const>(expr);
  if (constant == nullptr || constant->constisnull) return false;
  const Interval* interval = DatumGetIntervalP(constant->constvalue);
  const auto within = [](int64 value, int64 per_year) {
    return value >= -max_years * per_year && value <= max_years * per_year;
  };
  return within(interval->month, MONTHS_PER_YEAR) && within(interval->day, 366) &&
         within(interval->time, 366 * USECS_PER_DAY);
}

bool is_near_now(const Node* expr) {
  for (int moves = 0; moves <= max_moves && expr != nullptr; ++moves) {
    if (is_timestamp_of_transaction(expr)) return true;
    expr = moved_time(expr);
  }
  return false;
}

std::optional<std::pair<int64, int64>> range_of_time(const Node* expr) {
  constexpr int64 year = 366 * USECS_PER_DAY;
  int64 reach = 0;
  for (int moves = 0; moves < max_moves && moved_time(expr) != nullptr; ++moves) {
    const Interval* step = DatumGetIntervalP(nth<Const>(cast<OpExpr>(expr)->args, 1)->constvalue);
    reach += ((std::abs(int64{step->month}) * 31) + std::abs(step->day) + 1) * USECS_PER_DAY +
             std::abs(step->time);
    expr = moved_time(expr);
  }
  // A plan is made and run between 2020 and 2200.
  if (is_timestamp_of_transaction(expr))
    return std::pair{(20 * year) - reach, (200 * year) + reach};
  const Const* constant = as<Const>(expr);
  if (constant == nullptr || constant->constisnull) return std::nullopt;
  const bool is_date = constant->consttype == DATEOID;
  if (!is_date && constant->consttype != TIMESTAMPOID && constant->consttype != TIMESTAMPTZOID)
    return std::nullopt;
  const int64 value =
      is_date ? DatumGetDateADT(constant->constvalue) : DatumGetTimestamp(constant->constvalue);
  const int64 unit = is_date ? USECS_PER_DAY : 1;
  if (value < -5000 * year / unit || value > 5000 * year / unit) return std::nullopt;
  return std::pair{(value * unit) - reach, (value * unit) + reach};
}

}  // namespace livemv
