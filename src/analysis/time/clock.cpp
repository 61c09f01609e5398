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

}  // namespace livemv
