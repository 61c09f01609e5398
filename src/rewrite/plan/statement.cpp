#include "rewrite/plan/statement.hpp"

#include "pg/memory.hpp"

namespace livemv {
namespace {

Const* value_of(const Param* parameter, ParamListInfo parameters) {
  if (parameter == nullptr || parameter->paramkind != PARAM_EXTERN || parameter->paramid < 1 ||
      parameter->paramid > parameters->numParams) {
    return nullptr;
  }
  ParamExternData workspace{};
  const ParamExternData* data =
      parameters->paramFetch != nullptr
          ? parameters->paramFetch(parameters, parameter->paramid, true, &workspace)
          : &parameters->params[parameter->paramid - 1];
  if (data->ptype != parameter->paramtype || (data->pflags & PARAM_FLAG_CONST) == 0) return nullptr;

  int16 length = 0;
  bool by_value = false;
  get_typlenbyval(data->ptype, &length, &by_value);
  Datum value = data->isnull ? 0 : datumCopy(data->value, by_value, length);
  if (!data->isnull && length == -1) value = PointerGetDatum(PG_DETOAST_DATUM(value));
  return makeConst(data->ptype, parameter->paramtypmod, parameter->paramcollid, length, value,
                   data->isnull, by_value);
}

bool has_own_grants(Oid function) {
  HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (!HeapTupleIsValid(tuple)) return false;
  const bool has_acl = !heap_attisnull(tuple, Anum_pg_proc_proacl, nullptr);
  ReleaseSysCache(tuple);
  return has_acl;
}

}  // namespace

void for_each_entry(const Query* query, FunctionRef<void(RangeTblEntry*)> visit) {
  check_stack_depth();
  if (query->hasSubLinks) {
    for (RangeTblEntry* entry : nodes_in<RangeTblEntry>(query)) visit(entry);
    return;
  }
  for (RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
    visit(entry);
    if (entry->rtekind == RTE_SUBQUERY) for_each_entry(entry->subquery, visit);
  }
  for (const CommonTableExpr* cte : each<CommonTableExpr>(query->cteList)) {
    for_each_entry(cast<Query>(cte->ctequery), visit);
  }
}

bool may_be_inlined(const RangeTblEntry* entry) {
  if (entry->rtekind != RTE_FUNCTION || list_length(entry->functions) != 1) return false;
  const auto* call = as<FuncExpr>(nth<RangeTblFunction>(entry->functions, 0)->funcexpr);
  return call != nullptr && call->funcretset && call->funcid >= FirstNormalObjectId &&
         func_volatile(call->funcid) != PROVOLATILE_VOLATILE;
}

void inline_functions(Query* query, ParamListInfo parameters) {
  PlannerInfo* root = makeNode(PlannerInfo);
  root->glob = makeNode(PlannerGlobal);
  root->glob->boundParams = parameters;
  root->parse = query;
  for_each_entry(query, [&](RangeTblEntry* entry) {
    if (!may_be_inlined(entry)) return;
    RangeTblEntry* call = copy(entry);
    call->functions = cast<List>(eval_const_expressions(root, as_node(call->functions)));
    Query* body = inline_set_returning_function(root, call);
    if (body == nullptr) return;
    entry->rtekind = RTE_SUBQUERY;
    entry->subquery = body;
    entry->functions = NIL;
  });
}

const Query* bind_parameters(const Query* query, ParamListInfo parameters) {
  if (parameters == nullptr || parameters->numParams == 0) return query;
  return cast<Query>(replace_nodes(
      query, [&](Node* node, int) { return as_node(value_of(as<Param>(node), parameters)); }));
}

List* restricted_functions(const Query* query) {
  List* functions = NIL;
  const auto note = [](Oid function, void* list) {
    List*& found = *static_cast<List**>(list);
    if (has_own_grants(function)) found = list_append_unique_oid(found, function);
    return false;
  };
  any_node(query, [&](Node* node, int) { return check_functions_in_node(node, note, &functions); });
  return functions;
}

}  // namespace livemv
