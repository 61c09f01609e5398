// A stage's rows have no order. But users count on it in
//
//   SELECT array_agg(x) FROM (SELECT x FROM t ORDER BY y) s
//
// although SQL does not promise it. Here the order can move into the aggregate. Where it cannot,
// the block is not taken apart.
#include "analysis/aggregate/calls.hpp"
#include "analysis/form/barrier.hpp"
#include "analysis/form/expression.hpp"
#include "maintain/compile/compiler.hpp"
#include "pg/clauses.hpp"

namespace livemv {
namespace {

// The last digits of a sum of floats do not count.
bool shows_order(const Aggref* call) {
  return call->aggorder == NIL && depends_on_order(call) && !algebra_of(call);
}

bool aggregates_in_subquery(const Query* query) {
  return any_node(query, [](Node* node, int depth) {
    return depth > 0 && !IsA(node, Var) && level_of(node) == depth;
  });
}

// The rounds of a recursion come in order too, and may go on until a LIMIT stops them.
bool reads_ordered_subquery(const Query* query) {
  for (const RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
    if (entry->rtekind != RTE_SUBQUERY) continue;
    if (entry->subquery->sortClause != NIL || has_recursion(entry->subquery)) return true;
  }
  return false;
}

// The server drops a subquery's window if nothing reads it. Its key then runs in step with the
// other set-returning functions, and no longer multiplies their rows.
bool has_rows_that_depend_on_reader(const Query* query) {
  return any_node(query, [&](Node* node, int /*depth*/) {
    const Query* inner = as<Query>(node);
    if (inner == nullptr || inner == query || !inner->hasTargetSRFs) return false;
    for (const WindowClause* window : each<WindowClause>(inner->windowClause)) {
      List* keys = list_concat_copy(window->partitionClause, window->orderClause);
      if (expression_returns_set(as_node(get_sortgrouplist_exprs(keys, inner->targetList))))
        return true;
    }
    return false;
  });
}

}  // namespace

bool has_recursion(const void* tree) {
  return any_node(tree, [](Node* node, int /*depth*/) {
    return IsA(node, Query) && cast<Query>(node)->hasRecursive;
  });
}

bool has_endless_recursion(const Query* query) {
  for (const CommonTableExpr* cte : nodes_in<CommonTableExpr>(query)) {
    if (!cte->cterecursive) continue;
    const Query* body = cast<Query>(cte->ctequery);
    const auto* arm = as<RangeTblRef>(cast<SetOperationStmt>(body->setOperations)->rarg);
    const Query* step = arm != nullptr ? rte_at(body, arm->rtindex)->subquery : nullptr;
    if (step != nullptr && list_length(step->rtable) == 1 && !step->hasTargetSRFs &&
        !drops_rows(step))
      return true;
  }
  return false;
}

bool shows_input_order(const Query* query) {
  if (query->sortClause == NIL && (has_limit(query) || query->hasDistinctOn)) return true;
  for (const WindowFunc* call : nodes_in<WindowFunc>(query->targetList, 0)) {
    const WindowClause* window = window_of(query, call);
    if (window->orderClause == NIL &&
        !(covers_partition(window) && call->winagg && !shows_order(as_aggregate(call))))
      return true;
  }
  return any_node(query, [](Node* node, int depth) {
    return depth == 0 && IsA(node, Aggref) && shows_order(cast<Aggref>(node));
  });
}

void order_aggregates_as_subquery(Query* query) {
  RangeTblEntry* entry = list_length(query->rtable) == 1 ? rte_at(query, 1) : nullptr;
  if (entry == nullptr || entry->rtekind != RTE_SUBQUERY || entry->subquery->sortClause == NIL ||
      query->groupingSets != NIL) {
    return;
  }
  const Query* sorted = entry->subquery;
  for (Aggref* call : nodes_in<Aggref>(list_of(query->targetList, query->havingQual), 0)) {
    if (!shows_order(call)) continue;
    expose_junk(entry->subquery);
    entry->eref = subquery_entry(entry->subquery)->eref;
    for (SortGroupClause* clause : each<SortGroupClause>(copy(sorted->sortClause))) {
      Var* column = makeVarFromTargetEntry(1, get_sortgroupclause_tle(clause, sorted->targetList));
      const auto resno = static_cast<AttrNumber>(list_length(call->args) + 1);
      call->args = lappend(call->args, makeTargetEntry(as_expr(column), resno, nullptr, true));
      clause->tleSortGroupRef =
          assignSortGroupRef(nth<TargetEntry>(call->args, resno - 1), call->args);
      call->aggorder = lappend(call->aggorder, clause);
    }
  }
}

const char* reason_to_keep_whole(const Query* query) {
  if (aggregates_in_subquery(query)) return "a subquery has an aggregate of the query around it";
  if (reads_ordered_subquery(query) && shows_input_order(query))
    return "it relies on the order of a subquery's rows";
  if ((has_limit(query) || query->hasDistinctOn) && may_expand_after_sort(query))
    return "it has a set-returning function beside LIMIT or DISTINCT ON";
  if (has_rows_that_depend_on_reader(query))
    return "a subquery's window has a key that returns a set";
  return nullptr;
}

}  // namespace livemv
