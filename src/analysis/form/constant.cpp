// Folds calls on constants, as the planner would, but without running a user's code or raising an
// error that the query might never have reached.
#include "analysis/form/expression.hpp"
#include "analysis/form/safety.hpp"
#include "pg/errors.hpp"
#include "pg/steps.hpp"

namespace livemv {
namespace {

bool has_constant_operands(Node* node) {
  switch (nodeTag(node)) {
    case T_ArrayCoerceExpr:
      return IsA(cast<ArrayCoerceExpr>(node)->arg, Const);
    case T_ArrayExpr:
    case T_BooleanTest:
    case T_CoerceViaIO:
    case T_FuncExpr:
    case T_NullTest:
    case T_OpExpr:
    case T_RelabelType:
    case T_ScalarArrayOpExpr: {
      const auto varies = [](Node* operand) { return !IsA(operand, Const); };
      return !walk_children(node, [&](Node* child) {
        return IsA(child, List) ? walk_children(child, varies) : varies(child);
      });
    }
    default:
      return false;
  }
}

bool runs_user_code(Node* expr) {
  return any_node(expr, [](Node* node, int) {
    const auto is_foreign = [](Oid function, void*) { return function >= FirstUnpinnedObjectId; };
    return IsA(node, CoerceToDomain) || check_functions_in_node(node, is_foreign, nullptr);
  });
}

}  // namespace

Node* fold_call(Node* node) {
  if (!has_constant_operands(node)) return node;
  // Only the planner fills in default arguments.
  const FuncExpr* call = as<FuncExpr>(node);
  if (call != nullptr && list_length(call->args) != get_func_nargs(call->funcid)) return node;
  const Oid type = exprType(node);
  if (get_typtype(type) == TYPTYPE_PSEUDO || expression_returns_set(node) || runs_user_code(node) ||
      contain_mutable_functions(node)) {
    return node;
  }
  take_steps(2 * microsecond);
  Node* result = node;
  const auto evaluate = [&] {
    result = as_node(evaluate_expr(as_expr(node), type, exprTypmod(node), exprCollation(node)));
  };
  // A subtransaction costs more than most calls, and parallel mode allows none.
  const bool calls_with_unit = call != nullptr && list_length(call->args) > 1;
  if (!may_raise(node) && !calls_with_unit && !OidIsValid(exprInputCollation(node))) {
    evaluate();
  } else if (!IsInParallelMode()) {
    attempt(evaluate);
  }
  return result;
}

Node* fold_expression(const Node* expr) {
  return bottom_up(copy(expr), false, [](Node* node) { return fold_call(node); });
}

Query* fold_constants(const Query* query) {
  return cast<Query>(bottom_up(copy(query), true, [](Node* node) { return fold_call(node); }));
}

}  // namespace livemv
