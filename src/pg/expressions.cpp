#include "pg/expressions.hpp"

namespace livemv {

Node* make_null_test(const void* expr, NullTestType type) {
  NullTest* test = makeNode(NullTest);
  test->arg = as_expr(expr);
  test->nulltesttype = type;
  test->location = -1;
  return as_node(test);
}

Node* make_boolean_test(const void* expr, BoolTestType type) {
  BooleanTest* test = makeNode(BooleanTest);
  test->arg = as_expr(expr);
  test->booltesttype = type;
  test->location = -1;
  return as_node(test);
}

Node* make_case(const void* condition, const void* then, const void* otherwise) {
  CaseWhen* arm = makeNode(CaseWhen);
  arm->expr = as_expr(condition);
  arm->result = as_expr(then);
  arm->location = -1;
  CaseExpr* result = makeNode(CaseExpr);
  result->casetype = exprType(as_node(then));
  result->casecollid = exprCollation(as_node(then));
  result->args = list_of(arm);
  result->defresult = as_expr(otherwise);
  result->location = -1;
  return as_node(result);
}

Node* make_coalesce(const void* first, const void* second) {
  CoalesceExpr* result = makeNode(CoalesceExpr);
  result->coalescetype = exprType(as_node(first));
  result->coalescecollid = exprCollation(as_node(first));
  result->args = list_of(first, second);
  result->location = -1;
  return as_node(result);
}

Expr* make_exists(Query* subquery) {
  SubLink* link = makeNode(SubLink);
  link->subLinkType = EXISTS_SUBLINK;
  link->subselect = as_node(subquery);
  return as_expr(link);
}

Const* int8_constant(int64 value) {
  return makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value), false,
                   FLOAT8PASSBYVAL);
}

Node* make_bigint(int64 value) { return as_node(int8_constant(value)); }

Node* make_null_like(const void* model) {
  Node* node = as_node(model);
  return as_node(makeNullConst(exprType(node), exprTypmod(node), exprCollation(node)));
}

Node* all_of(const List* conditions) { return as_node(make_ands_explicit(list_copy(conditions))); }

Node* any_of(const List* conditions) {
  if (conditions == NIL) return makeBoolConst(false, false);
  if (list_length(conditions) == 1) return nth<Node>(conditions, 0);
  return as_node(make_orclause(list_copy(conditions)));
}

}  // namespace livemv
