// A slice is the stage's query with a condition on each key column:
//
//   SELECT ... WHERE shop = $1 AND day IS NULL
//
// The planner can push that through outer joins, windows and subqueries, to an index. There is one
// kept plan for each set of key columns that are NULL.
#include "maintain/stages/slices.hpp"

#include "maintain/compile/in_subqueries.hpp"
#include "maintain/stages/stages.hpp"
#include "pg/expressions.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// In the planner's units: starting an executor, and the work that is never worth weighing.
constexpr double cost_per_slice = 5;
constexpr double negligible_cost = 1000;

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

  Param* parameter = makeNode(Param);
  parameter->paramkind = PARAM_EXTERN;
  parameter->paramid = number;
  parameter->paramtype = type;
  parameter->paramtypmod = -1;
  parameter->paramcollid = collation;
  const auto operand = [&](Expr* value) {
    if (type == operand_type) return value;
    return as_expr(makeRelabelType(value, operand_type, -1, collation, COERCE_IMPLICIT_CAST));
  };
  return make_opclause(equality, BOOLOID, false, operand(expr), operand(as_expr(parameter)),
                       InvalidOid, OidIsValid(collation) ? collation : get_typcollation(type));
}

}  // namespace

KeptPlan Slices::plan(uint32 null_columns) {
  return run_.evaluation.plan({&key_, {null_columns}}, [&] {
    Query* query = run_.evaluation.instantiate(run_.stage.queries.front());
    for (size_t i = 0; i < std::min<size_t>(key_.size(), most_key_columns); ++i) {
      Expr* expr = copy(nth<TargetEntry>(query->targetList, key_[i])->expr);
      const bool is_null = (null_columns >> i & 1) != 0;
      add_condition(query, is_null ? as_expr(make_null_test(expr, IS_NULL))
                                   : equals_parameter(expr, static_cast<int>(i) + 1));
    }
    return with_indexable_membership(query);
  });
}

bool Slices::are_affordable(uint64 count) {
  const auto slices = static_cast<double>(count);
  if (count > 1 && !most_) {
    const double each = plan(0).cost() + cost_per_slice;
    if (slices * each < negligible_cost) return true;
    most_ = run_.evaluation.recomputation_cost(run_.id) * 2 / each;
  }
  if (most_ && slices > *most_) run_.evaluation.gave_up = true;
  return !run_.evaluation.gave_up;
}

void Slices::run(Row key, FunctionRef<void(Row)> visit) {
  const int width = static_cast<int>(std::min<size_t>(key_.size(), most_key_columns));
  TupleDesc columns = run_.stage.columns;
  ParamListInfo parameters = makeParamList(width);
  uint32 null_columns = 0;
  for (int i = 0; i < width; ++i) {
    parameters->params[i] = {key.values[i], key.nulls[i], PARAM_FLAG_CONST,
                             TupleDescAttr(columns, key_[i])->atttypid};
    if (key.nulls[i]) null_columns |= 1U << i;
  }
  run_.evaluation.run(plan(null_columns), parameters, [&](Row row) { return visit(row), true; });
}

}  // namespace livemv
