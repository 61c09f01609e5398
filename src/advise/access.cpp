// The planner sees an imagined view as a tuplestore, which has no index. So this file chooses the
// index that each read would use, sets the rows that the read finds, and costs the fetch by itself.
#include "advise/access.hpp"

#include "analysis/form/expression.hpp"
#include "pg/query.hpp"

namespace livemv::advise {
namespace {

// An index is not worth its upkeep on a view with fewer rows, or on a key with fewer values.
constexpr double least_rows = 1000;
constexpr double least_values = 10;

// The key that a condition equates with a value, counted from zero; or -1. Keys come first in a
// view.
int equated_key(const Node* condition, int entry) {
  std::optional<Comparison> test = as_comparison(condition);
  if (!test || test->strategy != BTEqualStrategyNumber) return -1;
  if (!bms_is_empty(tables_of(test->right))) std::swap(test->left, test->right);
  const auto* column = as<Var>(unlabelled(test->left));
  const bool is_views = column != nullptr && column->varlevelsup == 0 && column->varno == entry;
  return is_views && bms_is_empty(tables_of(test->right)) ? column->varattno - 1 : -1;
}

// A key that is computed, or whose values may be too long for a B-tree, counts as having one value.
double values_of(const Sketch& sketch, int key) {
  constexpr int most_keys = std::numeric_limits<KeySet>::digits;
  const List* keys = sketch.keys();
  if (key < 0 || key >= std::min(list_length(keys), most_keys)) return 1;
  const auto* column = as<Var>(list_nth(keys, key));
  if (column == nullptr || get_typlen(column->vartype) < 0) return 1;
  return distinct_values(nth<RangeTblEntry>(sketch.tables, column->varno - 1), column);
}

// As for a bitmap scan: the more of the pages it reads, the nearer to sequential that is.
Cost cost_of_fetching(double rows, const Size& size) {
  const double pages = size.bytes / BLCKSZ;
  const double share = -std::expm1(-rows / pages);
  return random_page_cost +
         share * pages * (random_page_cost - (random_page_cost - seq_page_cost) * std::sqrt(share));
}

// The rows of the grouping set that a condition on GROUPING() picks, or none if it is another.
std::optional<double> rows_of_set(const Node* condition, int entry, const Sketch& sketch) {
  const List* keys = sketch.keys();
  const std::optional<Comparison> test = as_comparison(condition);
  if (!sketch.has_sets() || !test || equated_key(condition, entry) != list_length(keys))
    return std::nullopt;
  for (const Grouping& grouping : sketch.groupings) {
    int64 absent = 0;
    for (const Node* key : each<Node>(keys))
      absent = absent * 2 + (list_member(grouping.keys, key) ? 0 : 1);
    if (integer_value(test->right) == absent) return grouping.rows;
  }
  return std::nullopt;
}

void plan_read(Query* level, int number, const Sketch& sketch, const Size& size, Access& access) {
  int best = -1;
  double wanted = size.rows;
  List* others = NIL;
  for (Node* condition : each<Node>(conjuncts(level->jointree->quals))) {
    if (const std::optional<double> rows = rows_of_set(condition, number, sketch)) {
      wanted = *rows;
      continue;
    }
    others = lappend(others, condition);
    const int key = equated_key(condition, number);
    if (values_of(sketch, key) > values_of(sketch, best)) best = key;
  }
  level->jointree->quals = others != NIL ? all_of(others) : nullptr;

  const double values = values_of(sketch, best);
  const bool by_key = values >= size.rows / wanted;
  const double found = by_key ? std::ceil(size.rows / values) : wanted;
  const Cost per_row = 2 * cpu_tuple_cost;  // of a tuplestore, and about that of a heap
  Cost fetching = (size.rows - wanted) * per_row;
  if (size.rows >= least_rows && size.rows / found >= least_values) {
    if (by_key) wanted = std::ceil(wanted / values);
    fetching = cost_of_fetching(found, size);
    access.indexed |= KeySet{1} << (by_key ? best : list_length(sketch.keys()));
  }
  // A correlated subquery pays at each of its runs, and only rows make the planner count so.
  const bool is_repeated = has_outer_reference(others);
  rte_at(level, number)->enrtuples = wanted + (is_repeated ? fetching / per_row : 0);
  access.fetching += is_repeated ? 0 : fetching;
}

}  // namespace

Access plan_access(Query* substitute, const Sketch& sketch, const Size& size) {
  Access access;
  for (Query* level : nodes_in<Query>(substitute)) {
    for (int number = 1; number <= list_length(level->rtable); ++number) {
      if (rte_at(level, number)->rtekind == RTE_NAMEDTUPLESTORE)
        plan_read(level, number, sketch, size, access);
    }
  }
  return access;
}

}  // namespace livemv::advise
