#include "maintain/stages/terms.hpp"

#include "analysis/form/join_tree.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// The delta, with its columns where the leaf's Vars expect them, and its weight last.
Query* delta_as_leaf(const Evaluation& evaluation, InputId input, const NamedDelta& delta) {
  Query* query = make_select();
  add_from(query, delta.entry());
  const int width = evaluation.prepared().inputs[input].columns->natts;
  for (int column = 0; column < width; ++column) {
    while (list_length(query->targetList) + 1 < evaluation.program().attno_of(input, column)) {
      add_output(query, makeBoolConst(false, true));
    }
    add_output(query, column_of(query, 1, static_cast<AttrNumber>(column + 1)));
  }
  add_output(query, weight_of(query, 1));
  return query;
}

}  // namespace

Query* with_deltas(Evaluation& evaluation, const Query* query, Moment moment,
                   std::span<const ChangedLeaf> leaves) {
  const auto leaf_at = [&](int rtindex) {
    return std::ranges::find(leaves, rtindex, &ChangedLeaf::rtindex);
  };
  Query* term =
      evaluation.instantiate(query, moment, [&](int rtindex, InputId input) -> RangeTblEntry* {
        if (leaf_at(rtindex) == leaves.end()) return nullptr;
        return subquery_entry(delta_as_leaf(evaluation, input, leaf_at(rtindex)->delta));
      });
  // An optional stage's delta has its padded rows in it.
  for_each_join_node(term->jointree, [&](Node* node, bool /*nullable*/) {
    auto* join = as<JoinExpr>(node);
    const auto* side = join != nullptr ? as<RangeTblRef>(join->rarg) : nullptr;
    if (side != nullptr && leaf_at(side->rtindex) != leaves.end())
      join->jointype = rte_at(term, join->rtindex)->jointype = JOIN_INNER;
  });
  return term;
}

Var* weight_of(const Query* query, int rtindex) {
  const int last = list_length(rte_at(query, rtindex)->eref->colnames);
  return column_of(query, rtindex, static_cast<AttrNumber>(last));
}

void run_weighted(Evaluation& evaluation, KeptPlan plan, std::span<const NamedDelta> deltas,
                  int width, RowSink sink) {
  const auto visit = [&](Row row) {
    int64 weight = deltas.size() % 2 == 1 ? 1 : -1;
    for (size_t i = 0; i < deltas.size(); ++i) {
      if (__builtin_mul_overflow(weight, DatumGetInt64(row.values[width + i]), &weight)) {
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE), errmsg("too many rows"));
      }
    }
    sink(row, weight);
    return !evaluation.gave_up;
  };
  evaluation.run(plan, nullptr, visit, deltas);
}

}  // namespace livemv
