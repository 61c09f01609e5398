#include "analysis/time/clock_tests.hpp"

#include "analysis/aggregate/calls.hpp"
#include "analysis/form/expression.hpp"
#include "analysis/time/clock.hpp"
#include "pg/memory.hpp"

namespace livemv {
namespace {

bool is_clock(const Node* node) {
  if (const auto* call = as<FuncExpr>(node))
    return call->funcid == F_NOW || call->funcid == F_TRANSACTION_TIMESTAMP;
  const auto* value = as<SQLValueFunction>(node);
  return value != nullptr && value->type != NAMEOID;
}

bool is_test(const Node* node) {
  return (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, ScalarArrayOpExpr) ||
          IsA(node, RowCompareExpr) || IsA(node, FuncExpr)) &&
         exprType(node) == BOOLOID;
}

// Returns true if a use is in no test, and then leaves that use last in `tests`.
bool find_tests(Node* node, Node* test, List*& tests) {
  check_stack_depth();
  if (is_clock(node)) {
    tests = test != nullptr ? list_append_unique_ptr(tests, test) : lappend(tests, node);
    return test == nullptr;
  }
  if (IsA(node, Query) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
      is_set_returning_call(node)) {
    test = nullptr;
  } else if (is_test(node)) {
    test = node;
  }
  const auto visit = [&](Node* child) { return find_tests(child, test, tests); };
  return IsA(node, Query) ? walk_query(cast<Query>(node), visit, QTW_IGNORE_JOINALIASES)
                          : walk_children(node, visit);
}

bool is_reading(const Node* node) {
  return is_value(node) && !IsA(node, FromExpr) && !IsA(node, JoinExpr) &&
         !IsA(node, CommonTableExpr) && !IsA(node, WindowClause) && reads_clock(node) &&
         !any_node(node, [](Node* part, int /*depth*/) {
           return level_of(part) >= 0 || IsA(part, Param) || IsA(part, SubLink) ||
                  IsA(part, WindowFunc) || IsA(part, CaseTestExpr) || is_set_returning_call(part);
         });
}

// The difference of two times is compared as if every month had 30 days, and every day 24 hours.
Const* as_hours(const Const* length) {
  const Interval* given = DatumGetIntervalP(length->constvalue);
  Const* result = copy(length);
  const int64 days = (int64{given->month} * DAYS_PER_MONTH) + given->day;
  result->constvalue =
      IntervalPGetDatum(create<Interval>(given->time + (days * USECS_PER_DAY), 0, 0));
  return result;
}

// For now() - at < '1 hour', or due - current_date <= 7.
std::optional<Crossing> crossing_of_difference(const Node* difference, const Node* length) {
  struct Arithmetic {
    Oid difference;
    Oid plus;
    Oid minus;
  };
  constexpr std::array<Arithmetic, 3> kinds{{
      {F_TIMESTAMPTZ_MI, F_TIMESTAMPTZ_PL_INTERVAL, F_TIMESTAMPTZ_MI_INTERVAL},
      {F_TIMESTAMP_MI, F_TIMESTAMP_PL_INTERVAL, F_TIMESTAMP_MI_INTERVAL},
      {F_DATE_MI, F_DATE_PLI, F_DATE_MII},
  }};
  const auto* operation = as<OpExpr>(difference);
  if (operation == nullptr) return std::nullopt;
  const auto* kind = std::ranges::find(kinds, get_opcode(operation->opno), &Arithmetic::difference);
  const Const* step = as<Const>(fold_expression(length));
  if (kind == kinds.end() || step == nullptr || step->consttype != exprType(difference))
    return std::nullopt;
  if (step->consttype == INTERVALOID) {
    if (!is_short_interval(as_node(step))) return std::nullopt;
    step = as_hours(step);
  }
  for (const int side : {0, 1}) {
    Node* value = nth<Node>(operation->args, side);
    const Node* reading = nth<Node>(operation->args, 1 - side);
    if (reads_clock(value) || !is_reading(reading)) continue;
    const Oid move = side == 0 ? kind->plus : kind->minus;
    return Crossing{value, as_node(call_function(move, list_of(reading, step)))};
  }
  return std::nullopt;
}

}  // namespace

bool reads_clock(const void* tree) {
  return any_node(tree, [](Node* node, int /*depth*/) { return is_clock(node); });
}

Node* with_clock(const void* tree, const Node* time) {
  return replace_nodes(tree, [&](Node* node, int /*depth*/) -> Node* {
    if (!is_clock(node)) return nullptr;
    return coerce_to_target_type(nullptr, copy(time), TIMESTAMPTZOID, exprType(node),
                                 exprTypmod(node), COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
  });
}

std::optional<List*> clock_tests(const void* tree) {
  List* tests = NIL;
  if (tree != nullptr && find_tests(as_node(tree), nullptr, tests)) return std::nullopt;
  return tests;
}

Node* untested_clock(const void* tree) {
  List* tests = NIL;
  return find_tests(as_node(tree), nullptr, tests) ? as_node(llast(tests)) : nullptr;
}

List* clock_readings(const void* tree) {
  List* readings = NIL;
  replace_nodes(tree, [&](Node* node, int /*depth*/) -> Node* {
    if (!is_reading(node)) return nullptr;
    readings = list_append_unique(readings, node);
    return node;
  });
  return readings;
}

std::optional<Crossing> crossing_of(const Node* test) {
  std::optional<Comparison> sides = as_comparison(test);
  if (!sides || OidIsValid(sides->collation)) return std::nullopt;
  if (!reads_clock(sides->right)) std::swap(sides->left, sides->right);
  if (reads_clock(sides->left)) return std::nullopt;
  if (!is_reading(sides->right)) return crossing_of_difference(sides->right, sides->left);
  // Two local times may be in another order than their instants.
  const Oid type = getBaseType(exprType(sides->left));
  const bool converts =
      type == TIMESTAMPTZOID || (type == TIMESTAMPOID && exprType(sides->right) == DATEOID);
  return Crossing{sides->left, converts ? convert(sides->right, type) : sides->right};
}

}  // namespace livemv
