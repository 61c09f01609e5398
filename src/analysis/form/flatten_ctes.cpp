// Puts a CTE's query in the place of each reference, where running it there gives the same rows:
//
//   WITH paid AS (SELECT ...) SELECT ... FROM paid a, paid b
//   SELECT ... FROM (SELECT ...) a, (SELECT ...) b
#include "analysis/aggregate/algebra.hpp"
#include "analysis/form/flatten_steps.hpp"
#include "pg/clauses.hpp"
#include "pg/memory.hpp"
#include "pg/range_table.hpp"
#include "pg/steps.hpp"

namespace livemv {
namespace {

// Joins that each read the one before twice would otherwise become one join of hundreds of tables.
constexpr size_t most_copies_of_join = 8;

// Two evaluations of such a query may give different rows, where a CTE gives the same ones twice.
bool has_several_results(const Query* query) {
  return any_node(query, [](Node* node, int) {
    if (const Aggref* call = as<Aggref>(node)) return depends_on_order(call);
    if (const WindowFunc* call = as<WindowFunc>(node)) {
      return call->winfnoid != F_RANK_ && call->winfnoid != F_DENSE_RANK_;
    }
    const Query* level = as<Query>(node);
    return level != nullptr && (level->hasDistinctOn || has_limit(level));
  });
}

bool must_run_once(const Query* query) {
  return contain_volatile_functions(as_node(query)) || any_node(query, [](Node* node, int) {
           const RangeTblEntry* entry = as<RangeTblEntry>(node);
           const Query* level = as<Query>(node);
           return (entry != nullptr && (entry->self_reference || entry->tablesample != nullptr)) ||
                  (level != nullptr && level->rowMarks != NIL);
         });
}

bool can_inline(const Query* query, const CommonTableExpr* cte, size_t references, int& budget) {
  const Query* body = cast<Query>(cte->ctequery);
  if (body->commandType != CMD_SELECT || has_outer_aggregate(body)) return false;
  if (references == 0) return true;
  if (cte->cterecursive || must_run_once(body)) return false;
  if (!references_to(cte, query->cteList).empty()) return false;
  if (references == 1) return true;
  if (has_several_results(body)) return false;
  if (references > most_copies_of_join && list_length(body->rtable) > 1) return false;
  int64 size = 0;
  any_node(body, [&](Node*, int) { return ++size > budget; });
  const int64 added = size * static_cast<int64>(references - 1);
  if (added > budget || !can_take_steps(added)) return false;
  budget -= static_cast<int>(added);
  return true;
}

}  // namespace

Vector<CteReference> references_to(const CommonTableExpr* cte, const void* tree) {
  Vector<CteReference> references;
  any_node(tree, [&](Node* node, int depth) {
    RangeTblEntry* entry = as<RangeTblEntry>(node);
    if (entry != nullptr && entry->rtekind == RTE_CTE && !entry->self_reference &&
        entry->ctelevelsup == static_cast<Index>(depth) &&
        strcmp(entry->ctename, cte->ctename) == 0) {
      references.push_back({entry, depth});
    }
    return false;
  });
  return references;
}

Vector<CommonTableExpr*> shared_ctes(const Query* statement) {
  Vector<CommonTableExpr*> shared;
  for (CommonTableExpr* cte : nodes_in<CommonTableExpr>(statement)) {
    if (cte->cterefcount > 1 && cte->ctematerialized == CTEMaterializeDefault)
      shared.push_back(cte);
  }
  return shared;
}

void inline_ctes(Query* query, int& budget) {
  // Last first, since a CTE reads only those before it.
  for (int i = list_length(query->cteList) - 1; i >= 0 && !out_of_steps(); --i) {
    CHECK_FOR_INTERRUPTS();
    auto* cte = nth<CommonTableExpr>(query->cteList, i);
    const Vector<CteReference> references = references_to(cte, query);
    if (!can_inline(query, cte, references.size(), budget)) {
      cte->cterefcount = static_cast<int>(references.size());
      continue;
    }
    for (const CteReference& reference : references) {
      Query* body = copy(cast<Query>(cte->ctequery));
      IncrementVarSublevelsUp(as_node(body), reference.depth, 1);
      make_subquery(reference.entry, body);
      // MATERIALIZED is how users keep a condition that may fail from seeing unfiltered rows.
      reference.entry->security_barrier = cte->ctematerialized == CTEMaterializeAlways;
    }
    query->cteList = list_delete_nth_cell(query->cteList, i);
  }
  if (query->cteList == NIL) query->hasRecursive = false;
}

}  // namespace livemv
