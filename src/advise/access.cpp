#include "advise/access.hpp"

#include "analysis/block_expression.hpp"
#include "pg/query.hpp"

namespace livemv::advise {
namespace {

// Below these, an index is not worth its upkeep.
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
  if (key < 0 || key >= std::min(list_length(sketch.keys), most_keys)) return 1;
  const auto* column = as<Var>(list_nth(sketch.keys, key));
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

void plan_read(const Query* level, int number, const Sketch& sketch, const Size& size,
               Access& access) {
  int best = -1;
  for (const Node* condition : each<Node>(conjuncts(level->jointree->quals))) {
    const int key = equated_key(condition, number);
    if (values_of(sketch, key) > values_of(sketch, best)) best = key;
  }
  RangeTblEntry* entry = rte_at(level, number);
  entry->enrtuples = size.rows;
  const double values = values_of(sketch, best);
  if (size.rows < least_rows || values < least_values) return;
  entry->enrtuples = std::ceil(size.rows / values);
  access.fetching += cost_of_fetching(entry->enrtuples, size);
  access.indexed |= KeySet{1} << best;
}

}  // namespace

Access plan_access(Query* substitute, const Sketch& sketch, const Size& size) {
  Access access;
  any_node(substitute, [&](Node* node, int) {
    const Query* level = as<Query>(node);
    for (int number = 1; level != nullptr && number <= list_length(level->rtable); ++number) {
      if (rte_at(level, number)->rtekind == RTE_NAMEDTUPLESTORE)
        plan_read(level, number, sketch, size, access);
    }
    return false;
  });
  return access;
}

}  // namespace livemv::advise
