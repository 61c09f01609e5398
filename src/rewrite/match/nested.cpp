// A subquery in a view's FROM pairs only with an equal one. So the query's subquery is first
// matched against the view's, as if that were a view. If it comes out as a mere filter and
// projection, those move up into the query, and the two subqueries are equal.
//     view:  FROM (SELECT k, sum(x), max(y) FROM t GROUP BY k) a JOIN u ...
//     query: FROM (SELECT k, sum(x) FROM t WHERE k > 3 GROUP BY k) a JOIN u ...
// The arms of a set operation are matched one by one, and must all come out the same.
#include "analysis/form/barrier.hpp"
#include "analysis/form/flatten.hpp"
#include "pg/clauses.hpp"
#include "pg/query.hpp"
#include "pg/steps.hpp"
#include "rewrite/match/forms.hpp"

namespace livemv::match {
namespace {

// False unless one operator combines all the arms.
bool collect_arms(const Query* query, const Node* node, List*& arms) {
  check_stack_depth();
  const auto* top = cast<SetOperationStmt>(query->setOperations);
  if (const auto* arm = as<RangeTblRef>(node)) {
    arms = lappend(arms, rte_at(query, arm->rtindex)->subquery);
    return true;
  }
  const auto* operation = cast<SetOperationStmt>(node);
  return operation->op == top->op && operation->all == top->all &&
         (operation == top || top->op != SETOP_EXCEPT) &&
         equal(operation->colTypes, top->colTypes) &&
         equal(operation->colCollations, top->colCollations) &&
         collect_arms(query, operation->larg, arms) && collect_arms(query, operation->rarg, arms);
}

List* arms_of(const Query* query) {
  List* arms = NIL;
  const bool is_plain = query->sortClause == NIL && !has_limit(query) && query->cteList == NIL &&
                        !has_outer_reference(query);
  return is_plain && collect_arms(query, query->setOperations, arms) ? arms : NIL;
}

List* shape_of(const Query* selection) {
  List* shape = list_of(canonical(all_of(conjuncts(selection->jointree->quals))));
  for (const TargetEntry* output : each<TargetEntry>(outputs_of(selection)))
    shape = lappend(shape, output->expr);
  return shape;
}

// An operation that compares rows commutes only with a selection that treats equal rows alike, and
// keeps different ones apart.
bool keeps_rows_apart(const Query* selection, const Query* operation) {
  Relids shown = nullptr;
  for (const TargetEntry* output : each<TargetEntry>(selection->targetList)) {
    if (!IsA(output->expr, Var)) return false;
    shown = bms_add_member(shown, cast<Var>(output->expr)->varattno);
  }
  return bms_num_members(shown) == list_length(operation->targetList) &&
         !any_node(selection->jointree,
                   [](Node* node, int) { return IsA(node, Var) && !has_one_spelling(node); });
}

// Whether the arms' columns are the operations' own, with no conversion between.
bool has_types_of(const Query* selection, const Query* query) {
  for (const TargetEntry* output : each<TargetEntry>(selection->targetList)) {
    if (!same_type(output->expr, nth<TargetEntry>(query->targetList, output->resno - 1)->expr))
      return false;
  }
  return !any_node(list_of(selection->targetList, selection->jointree), [&](Node* node, int) {
    return IsA(node, SubLink) ||
           (IsA(node, Var) && !same_type(node, column_of(selection, 1, cast<Var>(node)->varattno)));
  });
}

class Nesting {
 public:
  explicit Nesting(const IndexedView& indexed) : indexed_(indexed) {}

  std::optional<Rewritten> adapt(const Block& block, const Block& view) {
    check_stack_depth();
    Rewritten result{nullptr};
    Relids taken = nullptr;
    Relids filtered = nullptr;
    for (const RangeTblEntry* wanted : each<RangeTblEntry>(view.query->rtable)) {
      for (int table = 1; is_open(wanted) && table <= list_length(block.query->rtable); ++table) {
        const RangeTblEntry* entry = rte_at(block.query, table);
        if (!is_open(entry) || bms_is_member(table, taken)) continue;
        if (out_of_steps()) return std::nullopt;
        const bool is_same = same_entry(entry, wanted);
        const std::optional<Rewritten> selection =
            is_same ? std::nullopt : select_from(entry->subquery, wanted->subquery);
        if (selection) {
          if (selection->query->jointree->quals != nullptr)
            filtered = bms_add_member(filtered, table);
          if (result.query == nullptr) result.query = copy(block.query);
          rte_at(result.query, table)->subquery = selection->query;
          result.rest_on(*selection);
        } else if (!is_same) {
          continue;
        }
        taken = bms_add_member(taken, table);
        break;
      }
    }
    if (result.query == nullptr || !can_move_up(result.query, filtered)) return std::nullopt;
    result.query = flatten(result.query);
    return out_of_steps() ? std::nullopt : std::optional(result);
  }

 private:
  static bool is_open(const RangeTblEntry* entry) {
    return entry->rtekind == RTE_SUBQUERY && !entry->lateral && !entry->security_barrier &&
           entry->securityQuals == NIL;
  }

  // These subqueries' filters would no longer come before the query's own conditions, which may
  // fail by themselves or through an output that they test.
  static bool can_move_up(const Query* query, Relids filtered) {
    if (bms_is_empty(filtered)) return true;
    Query* others = copy(query);
    for (int table = -1; (table = bms_next_member(filtered, table)) >= 0;)
      rte_at(others, table)->subquery->jointree->quals = nullptr;
    return !has_risky_condition(flatten(others));
  }

  // `query` as SELECT ... FROM (`view`) WHERE ...
  std::optional<Rewritten> select_from(Query* query, Query* view) {
    if (query->setOperations != nullptr && view->setOperations != nullptr)
      return by_arms(query, view);
    const IndexedView inner{InvalidOid, view, indexed_.zone, indexed_.unstable, {}, {}};
    Diagnosis silent;
    for (const Block* definition : forms_of_view(view)) {
      for (const Block* form : forms_of(query)) {
        const std::optional<Rewritten> adapted = adapt(*form, *definition);
        if (adapted) form = make_block(adapted->query);
        std::optional<Rewritten> found =
            form != nullptr ? solve({form, true, &inner, definition, &silent}, false)
                            : std::nullopt;
        if (!found || !only_filters(found->query) || list_length(found->query->rtable) != 1)
          continue;
        if (adapted) found->rest_on(*adapted);
        return found;
      }
    }
    return std::nullopt;
  }

  std::optional<Rewritten> by_arms(const Query* query, Query* view) {
    const auto* operation = cast<SetOperationStmt>(query->setOperations);
    const auto* stored = cast<SetOperationStmt>(view->setOperations);
    const List* arms = arms_of(query);
    List* unused = arms_of(view);
    if (operation->op != stored->op || operation->all != stored->all || arms == NIL ||
        list_length(arms) != list_length(unused)) {
      return std::nullopt;
    }
    std::optional<Rewritten> common;
    for (Query* arm : each<Query>(arms)) {
      const int choices = operation->op == SETOP_EXCEPT ? 1 : list_length(unused);
      int i = 0;
      for (; i < choices && !out_of_steps(); ++i) {
        const std::optional<Rewritten> found = select_from(arm, nth<Query>(unused, i));
        if (!found || (common && !equal(shape_of(common->query), shape_of(found->query)))) continue;
        if (!common) common = found;
        common->rest_on(*found);
        break;
      }
      if (i == choices || out_of_steps()) return std::nullopt;
      unused = list_delete_nth_cell(unused, i);
    }
    common->query->rtable = list_of(subquery_entry(copy(view)));
    const bool adds_up = operation->op == SETOP_UNION && operation->all;
    if (!has_types_of(common->query, query) || !(adds_up || keeps_rows_apart(common->query, view)))
      return std::nullopt;
    return common;
  }

  const IndexedView& indexed_;
};

}  // namespace

std::optional<Rewritten> with_view_subqueries(const Block& block, const Block& view,
                                              const IndexedView& indexed) {
  return Nesting(indexed).adapt(block, view);
}

}  // namespace livemv::match
