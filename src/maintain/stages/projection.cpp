#include "maintain/stages/projection.hpp"

#include "analysis/form/join_tree.hpp"
#include "analysis/proof/monotone.hpp"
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

Vector<Projection::Bucket> take_buckets(List* outputs) {
  Vector<Projection::Bucket> buckets;
  for (TargetEntry* output : each<TargetEntry>(outputs)) {
    const Node* expr = as_node(output->expr);
    const Var* time = IsA(expr, Var) ? nullptr : ranged_column(expr);
    if (time == nullptr || time->vartype != TIMESTAMPTZOID || !FLOAT8PASSBYVAL ||
        !get_typbyval(exprType(expr)) || list_length(pull_var_clause(as_node(expr), 0)) > 1)
      continue;
    buckets.push_back({time->varattno - 1, output->resno - 1, ExecInitExpr(output->expr, nullptr)});
    output->expr = as_expr(makeNullConst(exprType(expr), exprTypmod(expr), exprCollation(expr)));
  }
  return buckets;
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
  Vector<Bucket> buckets = take_buckets(outputs);
  return create<Projection>(context, ExecInitQual(conditions, nullptr),
                            ExecBuildProjectionInfo(outputs, context, result, nullptr, nullptr),
                            std::move(buckets));
}

void Projection::start() {
  for (Bucket& bucket : buckets) bucket.last_time.reset();
}

void Projection::apply(Row row, int64 weight, RowSink sink) {
  store_row(context->ecxt_scantuple, row);
  if (ExecQual(filter, context)) {
    TupleTableSlot* result = ExecProject(outputs);
    for (Bucket& bucket : buckets) {
      if (row.nulls[bucket.input]) continue;
      if (bucket.last_time != row.values[bucket.input]) {
        bucket.last_time.reset();
        bucket.last_value.value =
            ExecEvalExprSwitchContext(bucket.function, context, &bucket.last_value.isnull);
        bucket.last_time = row.values[bucket.input];
      }
      result->tts_values[bucket.output] = bucket.last_value.value;
      result->tts_isnull[bucket.output] = bucket.last_value.isnull;
    }
    sink(row_of(result), weight);
  }
  ResetExprContext(context);
}

}  // namespace livemv
