// Rewrites IN and its kin with EXISTS, NULLs included:
//
//   x IN (SELECT y FROM s)
//
//   CASE WHEN EXISTS (SELECT FROM s WHERE x = y) THEN true
//        WHEN EXISTS (SELECT FROM s WHERE y IS NULL)
//          OR x IS NULL AND EXISTS (SELECT FROM s) THEN NULL
//        ELSE false END
#include "maintain/compile/in_subqueries.hpp"

#include "analysis/form/expression.hpp"
#include "maintain/compile/compiler.hpp"
#include "pg/expressions.hpp"

namespace livemv {
namespace {

Expr* exists(const Query* rows, const List* conditions) {
  Query* query = copy(rows);
  query->targetList = NIL;
  for (const Node* condition : each<Node>(conditions)) add_condition(query, copy(condition));
  return make_exists(query);
}

CaseWhen* when(Expr* condition, Node* result) {
  CaseWhen* branch = makeNode(CaseWhen);
  branch->expr = condition;
  branch->result = as_expr(result);
  return branch;
}

// Returns the EXISTS form of an ANY or ALL sublink, or null if no index could serve it.
Node* as_exists(const SubLink* link) {
  const bool is_any = link->subLinkType == ANY_SUBLINK;
  if ((!is_any && link->subLinkType != ALL_SUBLINK) || has_sublink(link->testexpr)) {
    return nullptr;
  }
  Query* subquery = with_indexable_membership(copy(cast<Query>(link->subselect)));
  IncrementVarSublevelsUp(as_node(subquery), 1, 1);
  const Query* rows = select_all(subquery_entry(subquery));
  const Node* decides = deciding_comparison(link, rows->targetList);
  const OpExpr* equality = leading_equality(decides);
  if (equality == nullptr) return nullptr;

  const Node* unknown = make_null_test(decides, IS_NULL);
  Node* outer_is_null = make_null_test(copy(nth<Node>(equality->args, 0)), IS_NULL);
  IncrementVarSublevelsUp(as_node(outer_is_null), -1, 1);
  List* unknown_cases =
      list_of(exists(rows, list_of(make_null_test(lsecond(equality->args), IS_NULL), unknown)),
              make_andclause(list_of(outer_is_null, exists(rows, list_of(unknown)))));
  if (as_node(equality) != decides) {
    unknown_cases = lappend(unknown_cases, exists(rows, list_of(equality, unknown)));
  }

  CaseExpr* result = makeNode(CaseExpr);
  result->casetype = BOOLOID;
  result->args = list_of(when(exists(rows, list_of(decides)), makeBoolConst(is_any, false)),
                         when(make_orclause(unknown_cases), makeBoolConst(false, true)));
  result->defresult = as_expr(makeBoolConst(!is_any, false));
  return as_node(result);
}

}  // namespace

Node* deciding_comparison(const SubLink* link, const List* outputs) {
  Node* test = copy(link->testexpr);
  IncrementVarSublevelsUp(test, 1, 0);
  test = test_over(test, outputs);
  return link->subLinkType == ANY_SUBLINK ? test : negate_clause(test);
}

OpExpr* leading_equality(const Node* comparison) {
  auto* first = as<OpExpr>(linitial(conjuncts(comparison)));
  return first != nullptr && get_mergejoin_opfamilies(first->opno) != NIL ? first : nullptr;
}

Query* with_indexable_membership(Query* query) {
  check_stack_depth();
  // An IN that is a conjunct of WHERE stays, because the planner makes a join of it.
  const List* joined = conjuncts(query->jointree->quals);
  return cast<Query>(replace_nodes(query, [&](Node* node, int depth) -> Node* {
    const auto* link = as<SubLink>(node);
    if (link == nullptr) return nullptr;
    const bool is_join =
        depth == 0 && link->subLinkType == ANY_SUBLINK && list_member(joined, link);
    return is_join ? nullptr : as_exists(link);
  }));
}

}  // namespace livemv
