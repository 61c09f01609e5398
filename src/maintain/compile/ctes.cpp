// A CTE that flatten() has left is one stage, however often it is read. A recursive one is a
// recursive stage if its step is linear.
#include "analysis/form/barrier.hpp"
#include "analysis/form/flatten_steps.hpp"
#include "maintain/compile/compiler.hpp"
#include "maintain/compile/correlation.hpp"
#include "maintain/compile/from_clause.hpp"
#include "pg/clauses.hpp"

namespace livemv {
namespace {

// A CTE that is read more than once is stored if it stands for more leaves than this.
constexpr size_t most_repeated_leaves = 4;

// How many tables and stored stages a query has in the place of this input.
size_t leaves_of(const Program& program, InputId input) {
  check_stack_depth();
  if (program.is_source(input) || program.stage(input).kind->traits.needs_storage) return 1;
  size_t leaves = 0;
  for (const Query* query : program.stage(input).queries) {
    for (const RangeTblEntry* entry : nodes_in<RangeTblEntry>(query)) {
      if (const std::optional<InputId> below = program.input_of(entry))
        leaves += leaves_of(program, *below);
    }
  }
  return leaves;
}

bool relies_on_its_order(const Query* query, const CommonTableExpr* cte) {
  if (!cte->cterecursive && !has_recursion(cte->ctequery) &&
      cast<Query>(cte->ctequery)->sortClause == NIL)
    return false;
  const auto reads_it = [&](const void* tree) {
    return any_node(tree, [&](Node* node, int /*depth*/) {
      const auto* entry = as<RangeTblEntry>(node);
      return entry != nullptr && entry->rtekind == RTE_CTE && !entry->self_reference &&
             strcmp(entry->ctename, cte->ctename) == 0;
    });
  };
  return any_node(query, [&](Node* node, int /*depth*/) {
    const auto* link = as<SubLink>(node);
    const bool shows = link != nullptr ? link->subLinkType == ARRAY_SUBLINK &&
                                             cast<Query>(link->subselect)->sortClause == NIL
                                       : IsA(node, Query) && shows_input_order(cast<Query>(node));
    return shows && reads_it(node);
  });
}

// The range table index of a step's reference to its own CTE, or 0 if that is in a subquery.
int self_reference_in(const Query* step) {
  for (int rtindex = 1; rtindex <= list_length(step->rtable); ++rtindex) {
    if (rte_at(step, rtindex)->rtekind == RTE_CTE && rte_at(step, rtindex)->self_reference)
      return rtindex;
  }
  return 0;
}

// UNION keeps the spelling that it meets first, and the step might tell that from another.
bool has_one_result(const SetOperationStmt* operation, const Query* body) {
  for (const Expr* column : each<Expr>(get_tlist_exprs(body->targetList, false))) {
    if (!operation->all && !has_one_spelling(column)) return false;
  }
  return body->targetList != NIL;
}

}  // namespace

std::optional<InputId> Compiler::lower_recursion(const CommonTableExpr* cte) {
  const Query* body = copy(cast<Query>(cte->ctequery));
  const auto* operation = cast<SetOperationStmt>(body->setOperations);
  if (body->cteList != NIL || !IsA(operation->rarg, RangeTblRef) ||
      !has_one_result(operation, body))
    return std::nullopt;
  Query* step = rte_at(body, cast<RangeTblRef>(operation->rarg)->rtindex)->subquery;
  if (self_reference_in(step) == 0 || is_grouped(step) || step->windowClause != NIL ||
      step->distinctClause != NIL || step->sortClause != NIL || step->cteList != NIL ||
      has_limit(step)) {
    return std::nullopt;
  }

  const size_t stages = program_.stages.size();
  const size_t compiled = compiled_.size();
  convert_outputs(step, operation);
  lower_subqueries(step);
  if (!is_linear(program_, step)) lower_joins(step, Ties::equalities);
  if (!is_linear(program_, step)) {
    program_.stages.erase(program_.stages.nth(stages), program_.stages.end());
    stored_.clear();
    compiled_.erase(compiled_.nth(compiled), compiled_.end());
    return std::nullopt;
  }
  Query* base = lower_arm(body, operation->larg, operation);
  const InputId stage =
      add_stage(recursive_stage(program_, cte, base, step, self_reference_in(step)));
  return stage_for(select_from(stage, list_length(base->targetList)));
}

const char* Compiler::lower_ctes(Query* query) {
  for (const CommonTableExpr* cte : each<CommonTableExpr>(query->cteList)) {
    if (relies_on_its_order(query, cte)) return "it relies on the order of a CTE's rows";
  }
  while (query->cteList != NIL) {
    const auto* cte = nth<CommonTableExpr>(query->cteList, 0);
    const Vector<CteReference> references = references_to(cte, query);
    query->cteList = list_delete_first(query->cteList);
    if (references.empty()) continue;
    std::optional<InputId> stage =
        cte->cterecursive ? lower_recursion(cte) : stage_for(copy(cast<Query>(cte->ctequery)));
    if (!stage) {
      Query* whole = select_cte(cte, references.front().entry);
      stage = stage_for(floor(whole,
                              "its recursive term is not a plain join, or is under a UNION of "
                              "values that can be spelled in several ways"));
    }
    if (references.size() > 1 && leaves_of(program_, *stage) > most_repeated_leaves)
      stage = stored_copy(*stage);
    if (has_risky_condition(query)) stage = as_barrier(*stage);
    for (const CteReference& reference : references) *reference.entry = *program_.leaf_for(*stage);
  }
  query->hasRecursive = false;
  return nullptr;
}

}  // namespace livemv
