#include "maintain/stages/projection.hpp"

#include "analysis/form/join_tree.hpp"
#include "maintain/stages/tick.hpp"

namespace livemv {
namespace {

// As a scan tests them, so that in `10 / x > 1 AND x <> 0` the second protects the first.
List* cheapest_first(const List* conditions) {
  Vector<std::pair<Cost, int>> order;
  for (Node* condition : each<Node>(conditions)) {
    QualCost cost;
    cost_qual_eval_node(&cost, condition, nullptr);
    order.emplace_back(cost.per_tuple, order.size());
  }
  std::ranges::sort(order);
  List* sorted = NIL;
  for (const auto& [cost, position] : order)
    sorted = lappend(sorted, list_nth(conditions, position));
  return sorted;
}

}  // namespace

Projection* Projection::compile(const Program& program, const Query* query,
                                TupleDesc input_columns) {
  if (list_length(query->rtable) != 1 || has_sublink(query) ||
      expression_returns_set(as_node(query->targetList))) {
    return nullptr;
  }
  const InputId input = *program.input_of(rte_at(query, 1));
  const auto prepare = [&](const void* expr) {
    Node* renumbered = reads_clock(expr) ? at_moment(expr, Moment::before) : copy(as_node(expr));
    for (Var* var : nodes_in<Var>(renumbered))
      var->varattno = static_cast<AttrNumber>(program.column_at(input, var->varattno) + 1);
    return as<List>(expression_planner(as_expr(renumbered)));
  };

  ExprContext* context = CreateStandaloneExprContext();
  context->ecxt_scantuple = MakeSingleTupleTableSlot(input_columns, &TTSOpsVirtual);
  List* outputs = prepare(query->targetList);
  TupleTableSlot* result = MakeSingleTupleTableSlot(ExecTypeFromTL(outputs), &TTSOpsVirtual);
  List* conditions = cheapest_first(prepare(conditions_of(query->jointree)));
  return create<Projection>(context, ExecInitQual(conditions, nullptr),
                            ExecBuildProjectionInfo(outputs, context, result, nullptr, nullptr));
}

void Projection::apply(Row row, int64 weight, RowSink sink) const {
  store_row(context->ecxt_scantuple, row);
  if (ExecQual(filter, context)) sink(row_of(ExecProject(outputs)), weight);
  ResetExprContext(context);
}

}  // namespace livemv
