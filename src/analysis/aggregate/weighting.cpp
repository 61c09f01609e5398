#include "analysis/aggregate/weighting.hpp"

#include "analysis/form/expression.hpp"
#include "pg/catalogs.hpp"

namespace livemv {
namespace {

struct Traits {
  bool returns_an_argument;  // like min: over one row it gives that row's value
  bool strict;
};

Traits traits_of(const Aggref* call) {
  const auto* row = form_of<FormData_pg_aggregate>(required_row(AGGFNOID, call->aggfnoid));
  const Oid step = row->aggtransfn;
  const bool bitwise = step == F_INT2AND || step == F_INT4AND || step == F_INT8AND ||
                       step == F_INT2OR || step == F_INT4OR || step == F_INT8OR;
  const bool built_in = call->aggfnoid < FirstUnpinnedObjectId;
  return {built_in && (OidIsValid(row->aggsortop) || bitwise),
          row->aggkind == AGGKIND_NORMAL && func_strict(step)};
}

bool is_count(const Aggref* call) {
  return call->aggfnoid == F_COUNT_ANY || call->aggfnoid == F_COUNT_;
}

// The sum of this type, where it is exact.
Oid exact_sum_of(Oid type) {
  if (type == INT2OID) return F_SUM_INT2;
  if (type == INT4OID) return F_SUM_INT4;
  if (type == INT8OID) return F_SUM_INT8;
  return type == NUMERICOID ? F_SUM_NUMERIC : InvalidOid;
}

bool is_exact_sum(const Aggref* call) {
  return list_length(call->aggargtypes) == 1 &&
         call->aggfnoid == exact_sum_of(linitial_oid(call->aggargtypes));
}

// On the operands as numerics, which do not overflow, and then as the call's own type.
Node* arithmetic(const Aggref* call, Oid function, const Node* left, const Node* right) {
  List* operands = list_of(convert(left, NUMERICOID), convert(right, NUMERICOID));
  return convert(
      makeFuncExpr(function, NUMERICOID, operands, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
      call->aggtype);
}

// A zero with no decimals: adding it changes neither a sum nor its spelling.
bool is_zero(const Node* expr) {
  const Const* constant = as<Const>(expr);
  if (constant == nullptr || constant->constisnull || constant->consttype != NUMERICOID)
    return integer_value(expr) == 0;
  return strcmp(DatumGetCString(DirectFunctionCall1(numeric_out, constant->constvalue)), "0") == 0;
}

// Infinities do not distribute: (1 + -2) * inf is not inf + -inf.
bool is_finite(Node* expr) {
  expr = without_widening(expr);
  if (is_integer(exprType(expr))) return true;
  if (const Const* constant = as<Const>(expr)) {
    return constant->constisnull || !numeric_is_inf(DatumGetNumeric(constant->constvalue));
  }
  int32 typmod = exprTypmod(unlabelled(expr));
  getBaseTypeAndTypmod(exprType(unlabelled(expr)), &typmod);
  return typmod >= 0;
}

Aggref* sum_as_typed(const Aggref* model, Node* argument) {
  const Oid type = exprType(argument);
  Aggref* sum = with_argument(model, argument);
  sum->aggfnoid = exact_sum_of(type);
  sum->aggargtypes = lappend_oid(NIL, type);
  sum->aggtype = get_func_rettype(sum->aggfnoid);
  return sum;
}

Aggref* sum_of(const Aggref* model, Node* argument) {
  return sum_as_typed(model, without_widening(argument));
}

// '+', '-' or '*' for a built-in operator on exact numbers, and otherwise 0.
char exact_operator(const OpExpr* op) {
  if (op == nullptr || op->opno >= FirstUnpinnedObjectId || list_length(op->args) != 2) return 0;
  for (Node* operand : each<Node>(op->args)) {
    if (!OidIsValid(exact_sum_of(exprType(operand))) ||
        !OidIsValid(exact_sum_of(exprType(without_widening(operand))))) {
      return 0;
    }
  }
  const std::string_view name = get_opname(op->opno);
  return name == "+" || name == "-" || name == "*" ? name[0] : '\0';
}

}  // namespace

bool ignores_duplicates(const Aggref* call) {
  if (call->aggdistinct != NIL || traits_of(call).returns_an_argument) return true;
  const std::optional<Algebra> algebra = algebra_of(call);
  return algebra && algebra->selects;
}

bool ignores_nulls(const Aggref* call) {
  return call->args != NIL && (is_exact_sum(call) || call->aggfnoid == F_AVG_NUMERIC ||
                               call->aggfnoid == F_AVG_INT8 || traits_of(call).strict);
}

Node* sole_argument(const Aggref* call) {
  return list_length(call->args) == 1 ? as_node(nth<TargetEntry>(call->args, 0)->expr) : nullptr;
}

Aggref* with_argument(const Aggref* call, const void* argument) {
  Aggref* result = copy(call);
  nth<TargetEntry>(result->args, 0)->expr = as_expr(argument);
  return result;
}

Aggref* simplest_call(const Aggref* call, FunctionRef<bool(Node*)> not_null) {
  Aggref* result = copy(call);
  if (is_true(result->aggfilter)) result->aggfilter = nullptr;
  Node* argument = sole_argument(call);
  if (argument == nullptr || call->agglevelsup != 0) return result;

  if (call->aggdistinct != NIL && call->aggorder == NIL && traits_of(call).returns_an_argument &&
      has_one_spelling(argument)) {
    result->aggdistinct = NIL;
    nth<TargetEntry>(result->args, 0)->ressortgroupref = 0;
  }
  const CaseExpr* choice = as<CaseExpr>(argument);
  const Const* otherwise = choice != nullptr ? as<Const>(choice->defresult) : nullptr;
  if (otherwise != nullptr && otherwise->constisnull && choice->arg == nullptr &&
      list_length(choice->args) == 1 && result->aggfilter == nullptr && ignores_nulls(call)) {
    const auto* arm = nth<CaseWhen>(choice->args, 0);
    argument = as_node(arm->result);
    result = with_argument(result, argument);
    result->aggfilter = arm->expr;
  }
  const bool plain = result->aggdistinct == NIL && result->aggorder == NIL;
  if (is_count(call) && plain && not_null(argument)) return count_rows(result->aggfilter);
  if (is_count(call) && plain) {  // only whether it is NULL matters
    argument = unlabelled(without_widening(argument));
    result = with_argument(result, argument);
    result->aggargtypes = lappend_oid(NIL, exprType(argument));
    result->inputcollid = InvalidOid;
  }
  return result;
}

List* wider_sums(const Aggref* call) {
  if (!is_exact_sum(call) || call->aggdistinct != NIL || call->aggorder != NIL) return NIL;
  const Node* argument = without_widening(sole_argument(call));
  if (!is_integer(exprType(argument))) return NIL;
  List* sums = list_of(sum_as_typed(call, convert(argument, NUMERICOID)));
  for (const Oid type : {INT4OID, INT8OID}) {
    if (get_typlen(type) > get_typlen(exprType(argument)))
      sums = lappend(sums, sum_as_typed(call, convert(argument, type)));
  }
  return sums;
}

Node* over_copies(const Aggref* call, FunctionRef<Node*()> times) {
  Node* argument = sole_argument(call);
  if (argument != nullptr && traits_of(call).returns_an_argument) return argument;
  if (!is_count(call) && !is_exact_sum(call)) return nullptr;
  if (is_exact_sum(call) && is_zero(argument)) return convert(argument, call->aggtype);
  Node* copies = call->aggdistinct != NIL ? make_bigint(1) : times();
  if (copies == nullptr) return nullptr;
  if (is_exact_sum(call)) return arithmetic(call, F_NUMERIC_MUL, argument, copies);
  if (argument == nullptr) return copies;
  return make_case(make_null_test(argument, IS_NOT_NULL), copies, make_bigint(0));
}

Node* distribute(const Aggref* call, const Distribution& parts) {
  if (!is_exact_sum(call) || call->aggdistinct != NIL || call->aggorder != NIL) return nullptr;
  Node* argument = sole_argument(call);
  if (Node* narrower = without_widening(argument);
      narrower != argument && is_integer(exprType(narrower))) {
    Node* sum = parts.result_of(sum_of(call, narrower));
    return sum != nullptr ? convert(sum, call->aggtype) : nullptr;
  }
  if (const auto* first = as<CoalesceExpr>(argument);
      first != nullptr && list_length(first->args) == 2 && is_zero(nth<Node>(first->args, 1))) {
    Node* sum = parts.result_of(with_argument(call, linitial(first->args)));
    return sum != nullptr ? make_coalesce(sum, convert(make_bigint(0), call->aggtype)) : nullptr;
  }
  const OpExpr* op = as<OpExpr>(argument);
  const char name = exact_operator(op);
  if (name == 0) return nullptr;
  Node* left = nth<Node>(op->args, 0);
  Node* right = nth<Node>(op->args, 1);
  if (name == '*') {
    Node* factor = parts.constant(right);
    if (factor == nullptr) {
      std::swap(left, right);
      factor = parts.constant(right);
    }
    if (factor == nullptr || !is_finite(left) || !is_finite(right)) return nullptr;
    Node* sum = parts.result_of(sum_of(call, left));
    return sum != nullptr ? arithmetic(call, F_NUMERIC_MUL, sum, factor) : nullptr;
  }
  if (!parts.not_null(left) || !parts.not_null(right)) return nullptr;
  Node* first = parts.result_of(sum_of(call, left));
  Node* second = first != nullptr ? parts.result_of(sum_of(call, right)) : nullptr;
  if (second == nullptr) return nullptr;
  return arithmetic(call, name == '+' ? F_NUMERIC_ADD : F_NUMERIC_SUB, first, second);
}

}  // namespace livemv
