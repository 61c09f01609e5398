// A slice is a query with a condition on each key column:
//
//   SELECT ... WHERE shop = $2 AND day IS NULL
//   SELECT ... WHERE date_trunc('hour', at) = $2 AND at >= $3 AND at <= $4
//
// The planner can push that through outer joins, windows and subqueries, to an index. There is one
// kept plan for each set of key columns that are NULL, and of buckets that have no bounds.
#include "maintain/stages/slices.hpp"

#include "analysis/form/expression.hpp"
#include "maintain/compile/in_subqueries.hpp"
#include "maintain/stages/stages.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// In the planner's units: starting an executor.
constexpr Cost cost_per_slice = 5;

// Each key column has three parameters: its value, and the bounds of a bucket.
int parameter_of(size_t column) { return 2 + 3 * static_cast<int>(column); }

// `expr = $number`, by the equality that GROUP BY uses. Null if the type has none.
Expr* equals_parameter(Expr* expr, int number) {
  const Oid type = exprType(as_node(expr));
  const Oid collation = exprCollation(as_node(expr));
  const Oid equality = lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
  if (!OidIsValid(equality)) return nullptr;
  Oid operand_type = InvalidOid;
  op_input_types(equality, &operand_type, &operand_type);
  if (IsPolymorphicType(operand_type) || operand_type == RECORDOID)
    operand_type = getBaseType(type);

  const auto operand = [&](Expr* value) {
    if (type == operand_type) return value;
    return as_expr(makeRelabelType(value, operand_type, -1, collation, COERCE_IMPLICIT_CAST));
  };
  return make_opclause(equality, BOOLOID, false, operand(expr),
                       operand(as_expr(parameter_like(expr, number))), InvalidOid,
                       OidIsValid(collation) ? collation : get_typcollation(type));
}

}  // namespace

Node* parameter_like(const void* model, int number) {
  Param* parameter = makeNode(Param);
  parameter->paramkind = PARAM_EXTERN;
  parameter->paramid = number;
  parameter->paramtype = exprType(as_node(model));
  parameter->paramtypmod = -1;
  parameter->paramcollid = exprCollation(as_node(model));
  return as_node(parameter);
}

SliceQuery::SliceQuery(const Program& program, const Query* query, const Columns& key)
    : query_(query), key_(key) {
  key_.resize(std::min<size_t>(key.size(), most_key_columns));
  for (const int column : key_) {
    const Node* expr = as_node(nth<TargetEntry>(query->targetList, column)->expr);
    buckets_.push_back(bucket_of(program, query, expr));
  }
}

std::optional<SliceQuery::Bucket> SliceQuery::bucket_of(const Program& program, const Query* query,
                                                        const Node* key) {
  std::optional<Bucket> deepest;
  for (Bucket bucket; (bucket.column = as<Var>(bucket.function.peel(key))) != nullptr;) {
    const RangeTblEntry* entry = rte_at(query, bucket.column->varno);
    const std::optional<InputId> input = program.input_of(entry);
    if (!bucket.function.is_identity()) deepest = bucket;
    if (!input || program.is_source(*input)) break;
    const Stage& stage = program.stage(*input);
    if (stage.kind->traits.needs_storage || stage.queries.size() != 1) break;
    bucket.path.push_back(bucket.column->varno);
    bucket.may_be_padded |= program.is_optional(entry);
    query = stage.queries.front();
    key = as_node(nth<TargetEntry>(query->targetList, bucket.column->varattno - 1)->expr);
  }
  return deepest;
}

// A row that a bound keeps from an outer join is padded instead, and so fails the equality.
Query* SliceQuery::restricted(const StageRun& run, uint32 null_columns, uint32 unbounded_columns,
                              bool keeps_limit) const {
  Query* query = run.evaluation.instantiate(query_);
  if (!keeps_limit) {
    query->limitCount = nullptr;
    query->limitOption = LIMIT_OPTION_COUNT;
  }
  for (size_t i = 0; i < key_.size(); ++i) {
    Expr* expr = copy(nth<TargetEntry>(query->targetList, key_[i])->expr);
    const bool is_null = (null_columns >> i & 1) != 0;
    add_condition(query, is_null ? as_expr(make_null_test(expr, IS_NULL))
                                 : equals_parameter(expr, parameter_of(i)));
    const std::optional<Bucket>& bucket = buckets_[i];
    if (!bucket || (unbounded_columns >> i & 1) != 0) continue;
    Query* level = query;
    for (const int rtindex : bucket->path) level = rte_at(level, rtindex)->subquery;
    const auto bound = [&](int strategy, int number) {
      return make_comparison(copy(bucket->column), strategy,
                             parameter_like(bucket->column, number));
    };
    if (!is_null) {
      add_condition(level, bound(BTGreaterEqualStrategyNumber, parameter_of(i) + 1));
      add_condition(level, bound(BTLessEqualStrategyNumber, parameter_of(i) + 2));
    } else if (!bucket->may_be_padded) {
      add_condition(level, make_null_test(copy(bucket->column), IS_NULL));
    }
  }
  return with_indexable_membership(query);
}

KeptPlan SliceQuery::plan(const StageRun& run, uint32 null_columns, uint32 unbounded_columns,
                          bool keeps_limit) const {
  return run.evaluation.plan({this, {null_columns, unbounded_columns, keeps_limit}}, [&] {
    return restricted(run, null_columns, unbounded_columns, keeps_limit);
  });
}

// Under a LIMIT the planner may walk an index of the whole table, and expect to meet the key soon.
// If the key's rows come last, that reads everything.
KeptPlan SliceQuery::plan(const StageRun& run, uint32 null_columns,
                          uint32 unbounded_columns) const {
  const KeptPlan limited = plan(run, null_columns, unbounded_columns, true);
  const Plan* top = limited.statement->planTree;
  if (key_.empty() || !IsA(top, Limit) || top->lefttree->total_cost < 10 * cost_per_slice)
    return limited;
  const Cost at_worst = top->lefttree->total_cost;
  const bool is_risky = at_worst > 5 * plan(run, null_columns, unbounded_columns, false).cost();
  return plan(run, null_columns, unbounded_columns, !is_risky);
}

SliceQuery::Arguments SliceQuery::arguments_for(const StageRun& run, Row key,
                                                ParamExternData first) const {
  ParamListInfo parameters = makeParamList(parameter_of(key_.size()) - 1);
  std::fill_n(parameters->params, parameters->numParams, ParamExternData{});
  parameters->params[0] = first;
  uint32 null_columns = 0;
  uint32 unbounded_columns = 0;
  for (size_t i = 0; i < key_.size(); ++i) {
    ParamExternData* own = &parameters->params[parameter_of(i) - 1];
    const Oid type = TupleDescAttr(run.stage.columns, key_[i])->atttypid;
    own[0] = {key.values[i], key.nulls[i], PARAM_FLAG_CONST, type};
    if (key.nulls[i]) null_columns |= 1U << i;
    if (key.nulls[i] || !buckets_[i]) continue;
    if (const auto bounds = buckets_[i]->function.arguments_for(key.values[i])) {
      own[1] = {bounds->first, false, PARAM_FLAG_CONST, buckets_[i]->column->vartype};
      own[2] = {bounds->second, false, PARAM_FLAG_CONST, buckets_[i]->column->vartype};
    } else {
      unbounded_columns |= 1U << i;
    }
  }
  return {parameters, null_columns, unbounded_columns};
}

void SliceQuery::run(const StageRun& run, Row key, FunctionRef<bool(Row)> visit,
                     ParamExternData first) const {
  const auto [parameters, null_columns, unbounded_columns] = arguments_for(run, key, first);
  run.evaluation.run(plan(run, null_columns, unbounded_columns), parameters, visit);
}

Cost SliceQuery::cost_for(const StageRun& run, Row key) const {
  const KeptPlan kept = plan(run, 0, 0);
  Cost cost = kept.cost();
  if (kept.statement->appendRelations == NIL &&
      std::ranges::none_of(buckets_, [](const auto& bucket) { return bucket.has_value(); }))
    return cost;
  Scratch().run([&] {
    const auto [parameters, null_columns, unbounded_columns] = arguments_for(run, key);
    Query* query = restricted(run, null_columns, unbounded_columns, false);
    cost = std::min(cost, plan_query(query, parameters)->planTree->total_cost);
  });
  return cost;
}

// Planning for a key may cost more than its slice. So that is done only in place of giving up, and
// again each time that the count has doubled.
bool SliceBudget::admits(const SliceQuery& slices, uint64 count, std::optional<Row> key) {
  Evaluation& evaluation = run_.evaluation;
  if (count <= 1 || evaluation.gave_up) return !evaluation.gave_up;
  const auto all_at = [&](Cost each) {
    return static_cast<double>(count) * (each + cost_per_slice);
  };
  Cost each = slices.cost(run_);
  if (key && evaluation.is_too_dear(run_.id, all_at(each))) {
    if (count >= 2 * sampled_at_) {
      sampled_at_ = count;
      dearest_sample_ = std::max(dearest_sample_, slices.cost_for(run_, *key));
    }
    each = dearest_sample_;
  }
  return evaluation.can_afford(run_.id, all_at(each));
}

}  // namespace livemv
