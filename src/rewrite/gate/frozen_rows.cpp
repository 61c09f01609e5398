#include "rewrite/gate/frozen_rows.hpp"

#include "analysis/form/safety.hpp"
#include "capture/horizon.hpp"
#include "pg/catalogs.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"

namespace livemv {
namespace {

// Whether it reads only this column, and what has one value throughout the statement.
bool is_bound_on(Node* condition, int rtindex, AttrNumber attno) {
  return !any_node(condition, [&](Node* node, int /*depth*/) {
    if (const Var* var = as<Var>(node))
      return var->varno != rtindex || var->varattno != attno || var->varlevelsup != 0;
    if (const Param* parameter = as<Param>(node)) return parameter->paramkind != PARAM_EXTERN;
    const auto is_users = [](Oid function, void*) { return !is_built_in(function); };
    return IsA(node, SubLink) || IsA(node, CoerceToDomain) ||
           check_functions_in_node(node, is_users, nullptr);
  });
}

bool is_confined(const Query* level, int rtindex, const Horizon& horizon,
                 ParamListInfo parameters) {
  PlannerInfo* root = makeNode(PlannerInfo);
  root->glob = makeNode(PlannerGlobal);
  root->glob->boundParams = parameters;
  List* bounds = NIL;
  for (Node* condition : each<Node>(conjuncts(level->jointree->quals))) {
    if (!is_bound_on(condition, rtindex, horizon.attno())) continue;
    // Stable functions and parameters get the values that they have in this execution.
    Node* bound = estimate_expression_value(root, copy(condition));
    for (Var* column : nodes_in<Var>(bound)) clear_marks(column);
    bounds = lappend(bounds, bound);
  }
  // The strong sense also rules out NULL, which an outer join would put in a frozen row's place.
  return level->commandType != CMD_MERGE &&
         predicate_implied_by(list_of(horizon.is_passed_by(rtindex)), bounds, false);
}

}  // namespace

bool may_read_frozen_rows(const Query* substitute, const LiveView& view, ParamListInfo parameters) {
  const std::optional<Horizon> horizon = Horizon::of(view);
  if (!horizon) return false;
  bool is_read = false;
  for (const Query* level : nodes_in<Query>(substitute)) {
    for (int rtindex = 1; rtindex <= list_length(level->rtable); ++rtindex) {
      const RangeTblEntry* entry = rte_at(level, rtindex);
      if (entry->rtekind != RTE_RELATION || entry->relid != view.relid) continue;
      if (!is_confined(level, rtindex, *horizon, parameters)) return true;
      is_read = true;
    }
  }
  return !is_read;
}

}  // namespace livemv
