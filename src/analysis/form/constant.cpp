// What can be evaluated without risk: at plan time, or on rows that a query would not have reached.
#include "analysis/form/expression.hpp"
#include "analysis/time/clock.hpp"
#include "pg/errors.hpp"

namespace livemv {
namespace {

bool is_pinned(Oid function) { return function < FirstUnpinnedObjectId; }

bool is_widening_cast(Oid function) {
  switch (function) {
    case F_FLOAT8_INT2:
    case F_FLOAT8_INT4:
    case F_FLOAT8_INT8:
    case F_FLOAT8_FLOAT4:
    case F_DATE_TIMESTAMP:
    case F_DATE_TIMESTAMPTZ:
      return true;
    default:
      return widens_integer(function);
  }
}

bool is_plain_pattern(const Node* pattern) {
  const Const* constant = as<Const>(pattern);
  return constant != nullptr && !constant->constisnull &&
         strchr(text_of(constant), '\\') == nullptr;
}

bool call_may_raise(Oid function, const List* arguments) {
  constexpr int64 digits_of_numeric = 131072;
  switch (function) {
    case F_NUMERIC_ADD:
    case F_NUMERIC_SUB:
    case F_NUMERIC_MUL:
      return most_digits(nth<Node>(arguments, 0)) + most_digits(nth<Node>(arguments, 1)) >=
             digits_of_numeric;
    case F_INT2DIV:
    case F_INT4DIV:
    case F_INT8DIV:
    case F_INT24DIV:
    case F_INT84DIV:
    case F_INT2MOD:
    case F_INT4MOD:
    case F_INT8MOD:
      return integer_value(llast(arguments)).value_or(0) <= 0;
    case F_TEXTLIKE:
    case F_TEXTNLIKE:
    case F_TEXTICLIKE:
    case F_TEXTICNLIKE:
      return !is_plain_pattern(nth<Node>(arguments, 1));
    // These fail for a bad unit or zone, and so for every row alike.
    case F_DATE_TRUNC_TEXT_TIMESTAMP:
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
    case F_EXTRACT_TEXT_DATE:
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_EXTRACT_TEXT_TIMESTAMPTZ:
    case F_TIMEZONE_TEXT_TIMESTAMPTZ:
      return !IsA(linitial(arguments), Const);
    case F_JSONB_OBJECT_FIELD:
    case F_JSONB_OBJECT_FIELD_TEXT:
    case F_LOWER_TEXT:
    case F_UPPER_TEXT:
      return false;
    default:
      return !is_widening_cast(function) && !get_func_leakproof(function);
  }
}

bool node_may_raise(Node* node) {
  if (is_near_now(node)) return false;
  switch (nodeTag(node)) {
    case T_Aggref:
    case T_BooleanTest:
    case T_BoolExpr:
    case T_CaseExpr:
    case T_CaseTestExpr:
    case T_CaseWhen:
    case T_CoalesceExpr:
    case T_CollateExpr:
    case T_Const:
    case T_List:
    case T_MinMaxExpr:
    case T_NullTest:
    case T_Param:
    case T_RelabelType:
    case T_SortGroupClause:
    case T_SQLValueFunction:
    case T_TargetEntry:
    case T_Var:
      return false;
    case T_ArrayExpr:
      return cast<ArrayExpr>(node)->multidims;
    case T_FuncExpr:
      return call_may_raise(cast<FuncExpr>(node)->funcid, cast<FuncExpr>(node)->args);
    case T_ScalarArrayOpExpr:
      return !as_array_comparison(node);
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr: {
      OpExpr call = *reinterpret_cast<OpExpr*>(node);
      call.xpr.type = T_OpExpr;
      return !as_comparison(&call) && call_may_raise(get_opcode(call.opno), call.args);
    }
    default:
      return true;
  }
}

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
    const auto is_foreign = [](Oid function, void*) { return !is_pinned(function); };
    return IsA(node, CoerceToDomain) || check_functions_in_node(node, is_foreign, nullptr);
  });
}

}  // namespace

int64 most_digits(const Node* expr) {
  constexpr int64 unknown = PG_INT32_MAX;
  check_stack_depth();
  if (exprTypmod(expr) >= 0) return 2 * NUMERIC_MAX_PRECISION;  // its scale may be negative
  if (const Const* constant = as<Const>(expr)) {
    return constant->constisnull ? 0
                                 : static_cast<int64>(strlen(DatumGetCString(
                                       DirectFunctionCall1(numeric_out, constant->constvalue))));
  }
  if (const FuncExpr* call = as<FuncExpr>(expr))
    return is_widening_cast(call->funcid) ? MAXINT8LEN : unknown;
  const OpExpr* op = as<OpExpr>(expr);
  const Oid function = op != nullptr ? get_opcode(op->opno) : InvalidOid;
  if (function != F_NUMERIC_ADD && function != F_NUMERIC_SUB && function != F_NUMERIC_MUL)
    return unknown;
  return most_digits(nth<Node>(op->args, 0)) + most_digits(nth<Node>(op->args, 1)) + 1;
}

bool may_raise(const void* expr) {
  return any_node(expr, [](Node* node, int) { return node_may_raise(node); });
}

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

Query* fold_constants(const Query* query) {
  return cast<Query>(bottom_up(copy(query), true, [](Node* node) { return fold_call(node); }));
}

}  // namespace livemv
