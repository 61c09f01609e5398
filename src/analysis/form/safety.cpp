#include "analysis/form/safety.hpp"
#include "analysis/definition/other_extensions.hpp"
#include "analysis/time/clock.hpp"
#include "pg/catalogs.hpp"
#include "pg/sql_json.hpp"

namespace livemv {
namespace {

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
    // These fail only for a bad unit or zone. If that is a constant, they fail for every row or for
    // none.
    case F_DATE_TRUNC_TEXT_TIMESTAMP:
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
    case F_EXTRACT_TEXT_DATE:
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_EXTRACT_TEXT_TIMESTAMPTZ:
    case F_TIMEZONE_TEXT_TIMESTAMPTZ:
      return !IsA(linitial(arguments), Const);
    case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
    case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
      return !IsA(linitial(arguments), Const) || !IsA(llast(arguments), Const);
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
      if (list_length(operands_of(node)) == 2 && is_time_bucket(cast<FuncExpr>(node)))
        return !IsA(linitial(operands_of(node)), Const);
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

// Whether the call is arithmetic, whose errors (overflow, division by zero) quote no value.
bool is_arithmetic(const Node* node) {
  const auto* call = as<FuncExpr>(node);
  if (call != nullptr && call->funcformat != COERCE_EXPLICIT_CAST &&
      call->funcformat != COERCE_IMPLICIT_CAST) {
    return false;
  }
  for (const Node* operand : each<Node>(operands_of(node))) {
    const char category = TypeCategory(exprType(operand));
    if (category != TYPCATEGORY_NUMERIC && category != TYPCATEGORY_DATETIME &&
        category != TYPCATEGORY_TIMESPAN) {
      return false;
    }
  }
  return true;
}

// A collation may be missing from the system, and the order of an enum is read from the catalogs.
bool is_inert_comparison(const std::optional<Comparison>& test, Oid operation) {
  if (!test) return false;
  const Oid type = getBaseType(exprType(test->left));
  return never_leaks(operation, type) && !(type_is_enum(type) && test->is_bound()) &&
         (!type_is_collatable(type) || test->collation == DEFAULT_COLLATION_OID ||
          test->collation == C_COLLATION_OID);
}

bool node_is_inert(Node* node) {
  switch (nodeTag(node)) {
    case T_ArrayCoerceExpr:
    case T_BooleanTest:
    case T_BoolExpr:
    case T_CaseTestExpr:
    case T_Const:
    case T_List:
    case T_RelabelType:
      return true;
    case T_Var:
      return cast<Var>(node)->varattno > 0;
    case T_NullTest:
      return !cast<NullTest>(node)->argisrow;
    case T_ArrayExpr:
      return !cast<ArrayExpr>(node)->multidims;
    case T_FuncExpr:
      return widens_integer(cast<FuncExpr>(node)->funcid);
    case T_OpExpr:
      return is_inert_comparison(as_comparison(node), cast<OpExpr>(node)->opno);
    case T_ScalarArrayOpExpr:
      return is_inert_comparison(as_array_comparison(node), cast<ScalarArrayOpExpr>(node)->opno);
    default:
      return false;
  }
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

bool may_quote_values(const Query* query) {
  return any_node(query, [](Node* node, int) {
    if (IsA(node, FuncExpr) || IsA(node, OpExpr)) return !is_arithmetic(node) && may_raise(node);
    return IsA(node, CoerceViaIO) || IsA(node, XmlExpr) || IsA(node, TableFunc) ||
           sql_json_use(node).has_value();
  });
}

bool may_react_to_rows(const Query* query) {
  const auto leaks = [](Oid function, void*) { return !get_func_leakproof(function); };
  return any_node(query, [&](Node* node, int) {
    if (IsA(node, Aggref) || IsA(node, WindowFunc)) return false;  // they come after the conditions
    const auto* call = as<OpExpr>(node);
    if (call != nullptr && is_built_in(call->opno) && call->opresulttype == BOOLOID &&
        never_leaks(call->opno, exprType(nth<Node>(call->args, 0)))) {
      return false;
    }
    return IsA(node, SubLink) || IsA(node, CoerceToDomain) || IsA(node, SubscriptingRef) ||
           IsA(node, XmlExpr) || check_functions_in_node(node, leaks, nullptr);
  });
}

bool is_inert(const Node* condition) {
  return !any_node(condition, [](Node* node, int) { return !node_is_inert(node); });
}

bool never_leaks(Oid operation, Oid type) {
  const Oid function = get_opcode(operation);
  return is_built_in(function) && func_volatile(function) == PROVOLATILE_IMMUTABLE &&
         (get_func_leakproof(function) || type == NUMERICOID || type_is_enum(type));
}

}  // namespace livemv
