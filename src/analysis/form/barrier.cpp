#include "analysis/form/barrier.hpp"

#include "analysis/form/safety.hpp"
#include "pg/memory.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// WHERE, ON or HAVING, if the node has one.
const Node* condition_of(const Node* node) {
  if (const auto* from = as<FromExpr>(node)) return from->quals;
  if (const auto* join = as<JoinExpr>(node)) return join->quals;
  return IsA(node, Query) ? cast<Query>(node)->havingQual : nullptr;
}

// Replaces each sublink by a parameter. The caller tests a subquery's own conditions when it
// reaches them.
Node* without_subqueries(const Node* condition) {
  return replace_nodes(condition, [](Node* node, int) -> Node* {
    if (!IsA(node, SubLink)) return nullptr;
    Param* result = makeNode(Param);
    result->paramtype = exprType(node);
    result->paramtypmod = exprTypmod(node);
    result->paramcollid = exprCollation(node);
    return as_node(result);
  });
}

// The planner takes COALESCE to leak, and so pushes no condition on it through a barrier.
void guard_outputs(RangeTblEntry* entry) {
  const Bitmapset* risky = drops_rows(entry->subquery) ? risky_outputs(entry->subquery) : nullptr;
  if (bms_is_empty(risky)) return;
  entry->subquery = behind_barrier(entry->subquery);
  for (TargetEntry* output : each<TargetEntry>(entry->subquery->targetList)) {
    if (bms_is_member(output->resno, risky))
      output->expr = as_expr(make_coalesce(output->expr, copy(output->expr)));
  }
}

}  // namespace

bool has_risky_condition(const Query* statement) {
  return any_node(
      statement, [](Node* node, int) { return may_raise(without_subqueries(condition_of(node))); });
}

bool drops_rows(const Query* query) {
  return any_node(query, [](Node* node, int) { return condition_of(node) != nullptr; });
}

Bitmapset* risky_outputs(const Query* query) {
  check_stack_depth();
  Vector<Bitmapset*> below(1);  // by range table index
  Bitmapset* risky = nullptr;
  for (const RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
    below.push_back(entry->rtekind == RTE_SUBQUERY ? risky_outputs(entry->subquery) : nullptr);
    if (query->setOperations != nullptr) risky = bms_add_members(risky, below.back());
  }
  const auto is_risky_below = [&](Node* node, int) {
    const Var* var = as<Var>(node);
    return var != nullptr && var->varlevelsup == 0 && var->varattno > 0 &&
           bms_is_member(var->varattno, below[var->varno]);
  };
  for (const TargetEntry* output : each<TargetEntry>(outputs_of(query))) {
    if (may_raise(output->expr) || any_node(output->expr, is_risky_below))
      risky = bms_add_member(risky, output->resno);
  }
  return risky;
}

Query* behind_barrier(const Query* subquery) {
  RangeTblEntry* entry = subquery_entry(copy(subquery));
  IncrementVarSublevelsUp(as_node(entry->subquery), 1, 1);
  entry->security_barrier = true;
  return select_all(entry);
}

void guard_barriers(Query* statement) {
  Vector<RangeTblEntry*> barriers;
  for (RangeTblEntry* entry : nodes_in<RangeTblEntry>(statement)) {
    if (entry->rtekind == RTE_SUBQUERY && entry->security_barrier) barriers.push_back(entry);
  }
  // The innermost first, since a guard copies what is below it.
  std::for_each(barriers.rbegin(), barriers.rend(), guard_outputs);
}

}  // namespace livemv
