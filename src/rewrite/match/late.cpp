// What a view does after grouping cannot be taken apart: its windows, set-returning functions,
// DISTINCT and LIMIT saw exactly the view's rows. So a query can use their results only if it gives
// them the same rows, or whole partitions of them, and asks for the same.
//     view:  ... ORDER BY price DESC, id LIMIT 25
//     query: ... ORDER BY price DESC, id LIMIT 10 OFFSET 5     reads the view, and limits again
#include "pg/clauses.hpp"
#include "rewrite/match/draft.hpp"

namespace livemv::match {
namespace {

// A sort or grouping clause, in a form that equal() can compare across queries.
List* describe(const List* clauses, const Query* query, bool ordered) {
  List* items = NIL;
  for (SortGroupClause* clause : each<SortGroupClause>(clauses)) {
    Node* expr = get_sortgroupclause_expr(clause, query->targetList);
    List* rules = lappend_oid(lappend_oid(NIL, exprCollation(expr)), clause->eqop);
    if (ordered)
      rules = lappend_oid(lappend_oid(rules, clause->sortop), clause->nulls_first ? 1 : 0);
    items = lappend(items, list_of(canonical(expr), rules));
  }
  return items;
}

bool same_window(const WindowClause* one, const Query* query, const WindowClause* other,
                 const Query* other_query) {
  constexpr int spelling = FRAMEOPTION_NONDEFAULT | FRAMEOPTION_BETWEEN;
  return (one->frameOptions & ~spelling) == (other->frameOptions & ~spelling) &&
         equal(one->startOffset, other->startOffset) && equal(one->endOffset, other->endOffset) &&
         same_set(describe(one->partitionClause, query, false),
                  describe(other->partitionClause, other_query, false)) &&
         equal(describe(one->orderClause, query, true),
               describe(other->orderClause, other_query, true));
}

List* set_returning_calls(const Query* query) {
  List* calls = NIL;
  any_node(query->targetList, [&](Node* node, int depth) {
    if (depth == 0 && is_set_returning_call(node)) calls = lappend(calls, canonical(node));
    return false;
  });
  return calls;
}

// Whether the query's rows are among the view's first ones.
bool is_prefix(const Query* query, const Query* view) {
  const std::optional<int64> stored = integer_value(view->limitCount);
  const std::optional<int64> count = integer_value(query->limitCount);
  const std::optional<int64> offset =
      query->limitOffset != nullptr ? integer_value(query->limitOffset) : 0;
  const bool has_ties =
      query->limitOption != LIMIT_OPTION_WITH_TIES || view->limitOption == LIMIT_OPTION_WITH_TIES;
  return view->limitOffset == nullptr && stored && count && offset && has_ties && *count >= 0 &&
         *offset >= 0 && *count <= *stored - *offset;
}

}  // namespace

bool cuts_rows(const Query* view) {
  return view->hasTargetSRFs || view->distinctClause != NIL || has_limit(view);
}

void pair_windows(Pairing& pairing) {
  Query* view = pairing.view->query;
  const Query* query = pairing.query->query;
  if (!view->hasWindowFuncs) return;
  Map<Index, Index> numbers;
  for (const WindowClause* window : each<WindowClause>(view->windowClause)) {
    for (const WindowClause* other : each<WindowClause>(query->windowClause)) {
      if (same_window(window, view, other, query))
        numbers.try_emplace(window->winref, other->winref);
    }
  }
  for (WindowFunc* call : nodes_in<WindowFunc>(view->targetList, 0))
    call->winref = numbers[call->winref];
}

bool filters_keep_whole(const Draft& draft, const List* keys) {
  const auto is_key = [&](const Node* stored) {
    return std::ranges::any_of(draft.layout.columns, [&](const Column& column) {
      return equal(column.stored, stored) && list_member(keys, column.definition) &&
             has_one_spelling(column.definition);
    });
  };
  return std::ranges::none_of(draft.filters, [&](const Filter& filter) {
    return filter.step == Filter::Step::rows_of_layout ||
           any_node(filter.condition, [&](Node* node, int depth) {
             return IsA(node, Var) && level_of(node) == depth && !is_key(node);
           });
  });
}

bool drop_same_cuts(Draft& draft, Query* result) {
  const Pairing& pairing = draft.pairing;
  const Query* view = pairing.view->query;
  const Query* query = pairing.query->query;
  const bool keeps_rows =
      has_limit(view)
          ? draft.filters.empty()
          : view->distinctClause == NIL ||
                filters_keep_whole(draft, clause_expressions(view->distinctClause, view));
  if (!keeps_rows)
    return pairing.reject(MatchStep::outputs,
                          "the query filters rows before the view's LIMIT or DISTINCT");
  if (!same_set(set_returning_calls(view), set_returning_calls(query))) {
    return pairing.reject(MatchStep::outputs,
                          "the view and the query have different set-returning functions");
  }
  // The stored rows do not say in which order a function gave its values.
  const bool same_limit =
      equal(view->limitCount, query->limitCount) && equal(view->limitOffset, query->limitOffset);
  if (may_expand_after_sort(query) && (query->sortClause != NIL || !same_limit)) {
    return pairing.reject(MatchStep::outputs,
                          "the query relies on the order of a set-returning function's values");
  }
  // DISTINCT ON may come before the set-returning functions, so it cannot be applied after them.
  if (view->distinctClause == NIL && !has_limit(view) && !query->hasDistinctOn) return true;

  if (view->hasDistinctOn != query->hasDistinctOn ||
      !same_set(describe(view->distinctClause, view, false),
                describe(query->distinctClause, query, false))) {
    return pairing.reject(MatchStep::outputs, "the view and the query differ in DISTINCT");
  }
  if ((view->hasDistinctOn || has_limit(view)) &&
      !equal(describe(view->sortClause, view, true), describe(query->sortClause, query, true))) {
    return pairing.reject(MatchStep::outputs,
                          "the view's ORDER BY decides its rows, and the query has another");
  }
  if (view->hasDistinctOn) {
    // Rows that differ in these need no further sorting.
    result->sortClause =
        list_truncate(list_copy(result->sortClause), list_length(result->distinctClause));
  }
  result->distinctClause = NIL;
  result->hasDistinctOn = false;
  if (!has_limit(view)) return true;

  const bool with_ties = view->limitOption == LIMIT_OPTION_WITH_TIES;
  if (same_limit && with_ties == (query->limitOption == LIMIT_OPTION_WITH_TIES)) {
    result->limitCount = result->limitOffset = nullptr;
    result->limitOption = LIMIT_OPTION_COUNT;
    return true;
  }
  return (is_prefix(query, view) &&
          !(view->hasDistinctOn && query->limitOption == LIMIT_OPTION_WITH_TIES)) ||
         pairing.reject(MatchStep::outputs, "the query needs rows beyond the view's LIMIT");
}

}  // namespace livemv::match
