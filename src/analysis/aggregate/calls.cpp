#include "analysis/aggregate/calls.hpp"

#include "pg/catalogs.hpp"

namespace livemv {
namespace {

Oid result_collation(Oid type, Oid input_collation) {
  const Oid own = get_typcollation(type);
  return OidIsValid(own) && OidIsValid(input_collation) ? input_collation : own;
}

}  // namespace

Oid own_function(const char* name) {
  const Oid schema = get_namespace_oid("livemv", true);
  CatCList* functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
  Oid found = InvalidOid;
  for (int i = 0; i < functions->n_members; ++i) {
    const auto* function = form_of<FormData_pg_proc>(&functions->members[i]->tuple);
    if (function->pronamespace == schema && superuser_arg(function->proowner)) {
      found = function->oid;
    }
  }
  ReleaseSysCacheList(functions);
  return found;
}

FuncExpr* call_function(Oid function, const List* arguments, Oid collation, Oid type) {
  if (!OidIsValid(type)) type = get_func_rettype(function);
  return makeFuncExpr(function, type, copy(arguments), result_collation(type, collation), collation,
                      COERCE_EXPLICIT_CALL);
}

FuncExpr* call_with_placeholders(Oid function, int count, Oid argument_type, Oid collation,
                                 Oid type) {
  List* arguments = NIL;
  for (int i = 0; i < count; ++i) {
    arguments = lappend(
        arguments, makeNullConst(argument_type, -1, result_collation(argument_type, collation)));
  }
  return call_function(function, arguments, collation, type);
}

Aggref* call_aggregate(Oid aggregate, const List* arguments, const Expr* filter, Oid collation,
                       Oid type) {
  Aggref* call = makeNode(Aggref);
  call->aggfnoid = aggregate;
  call->aggtype = OidIsValid(type) ? type : get_func_rettype(aggregate);
  call->aggcollid = result_collation(call->aggtype, collation);
  call->inputcollid = collation;
  for (Expr* argument : each<Expr>(arguments)) {
    const auto position = static_cast<AttrNumber>(list_length(call->args) + 1);
    call->args = lappend(call->args, makeTargetEntry(copy(argument), position, nullptr, false));
    call->aggargtypes = lappend_oid(call->aggargtypes, exprType(as_node(argument)));
  }
  call->aggfilter = copy(filter);
  call->aggstar = arguments == NIL;
  call->aggkind = AGGKIND_NORMAL;
  call->aggsplit = AGGSPLIT_SIMPLE;
  call->aggno = call->aggtransno = call->location = -1;
  return call;
}

Aggref* call_sibling(const Aggref* call, Oid aggregate) {
  const Oid declared = get_func_rettype(aggregate);
  List* arguments = arguments_of(call);
  Aggref* sibling =
      call_aggregate(aggregate, arguments, call->aggfilter, call->inputcollid,
                     IsPolymorphicType(declared) ? exprType(nth<Node>(arguments, 0)) : declared);
  sibling->agglevelsup = call->agglevelsup;
  if (call->aggdistinct != NIL) {
    sibling->args = copy(call->args);
    sibling->aggdistinct = copy(call->aggdistinct);
  }
  return sibling;
}

Aggref* merge_all(const Expr* states, Oid merge, Oid collation) {
  const Const* function =
      makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(merge), false, true);
  return call_aggregate(own_function("merge_all"), list_of(states, function), nullptr, collation,
                        exprType(as_node(states)));
}

List* arguments_of(const Aggref* call) {
  List* arguments = NIL;
  for (TargetEntry* argument : each<TargetEntry>(call->args)) {
    if (!argument->resjunk) arguments = lappend(arguments, argument->expr);
  }
  return arguments;
}

Expr* only_when(const Expr* condition, Expr* value) {
  if (condition == nullptr) return value;
  const Node* result = as_node(value);
  return as_expr(make_case(copy(condition), value,
                           makeNullConst(exprType(result), -1, exprCollation(result))));
}

Expr* or_else(Expr* value, Const* otherwise) {
  return otherwise->constisnull ? value : as_expr(make_coalesce(value, otherwise));
}

}  // namespace livemv
