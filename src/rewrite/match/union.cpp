// Where a view has only some of the rows, its own definition computes the others.
//     view:  SELECT store, sum(price) AS total FROM sale WHERE day < D GROUP BY store
//     query: SELECT sum(price) FROM sale WHERE store > 3
//     SELECT sum(total) FROM (
//         SELECT total FROM view WHERE store > 3
//         UNION ALL
//         SELECT sum(price) FROM sale WHERE store > 3 AND (day >= D OR day IS NULL) ...) view
// The union has the view's columns, so all else is rewritten as if the view had every row.
#include "analysis/aggregate/weighting.hpp"
#include "analysis/form/safety.hpp"
#include "pg/query.hpp"
#include "rewrite/match/draft.hpp"

namespace livemv::match {
namespace {

// `condition IS NOT TRUE`, in a form that an index can serve where there is one.
Node* fails(Node* condition, const Facts& facts) {
  check_stack_depth();
  if (is_andclause(condition) || is_orclause(condition)) {
    List* parts = NIL;
    for (Node* part : each<Node>(cast<BoolExpr>(condition)->args))
      parts = lappend(parts, fails(part, facts));
    return is_andclause(condition) ? any_of(parts) : all_of(parts);
  }
  if (facts.not_null(condition)) return negate_clause(condition);
  const std::optional<Comparison> comparison = as_comparison(condition);
  if (comparison && facts.not_null(comparison->right)) {
    return any_of(list_of(negate_clause(condition), make_null_test(comparison->left, IS_NULL)));
  }
  return make_boolean_test(condition, IS_NOT_TRUE);
}

// The rows that the view does not give, as lists of conditions that no row meets twice. Where the
// planner cannot know an edge, it would scan the whole range for an OR of the two.
List* missing_rows(const Draft& draft, const Facts& asked) {
  const List* of_view = list_difference_ptr(draft.boundary, draft.edges);
  const bool is_unknown =
      any_node(draft.edges, [](Node* node, int) { return IsA(node, Param) || IsA(node, SubLink); });
  List* failures = of_view != NIL ? list_of(fails(all_of(of_view), asked)) : NIL;
  List* parts = of_view != NIL ? list_of(failures) : NIL;
  List* passed = list_copy(of_view);
  for (Node* edge : each<Node>(draft.edges)) {
    failures = lappend(list_copy(failures), negate_clause(edge));
    parts = lappend(parts, lappend(list_copy(passed), negate_clause(edge)));
    passed = lappend(passed, edge);
  }
  return is_unknown ? parts : list_of(list_of(any_of(failures)));
}

// Whether the query as written evaluates this for each row that passes its conditions.
bool is_always_evaluated(const Draft& draft, const Node* expr) {
  const Block& query = *draft.pairing.query;
  if (!bms_is_empty(draft.extra_tables()) || !draft.filters.empty() || draft.is_nullable())
    return false;
  if (query.query->limitCount != nullptr && !query.grouped) return false;
  List* evaluated = list_copy(query.keys);
  for (const TargetEntry* output : each<TargetEntry>(query.query->targetList)) {
    if (!query.grouped) evaluated = lappend(evaluated, output->expr);
  }
  for (Aggref* call : nodes_in<Aggref>(list_of(query.query->targetList, query.having), 0))
    evaluated =
        lappend(evaluated, call->aggfilter != nullptr ? as_node(call) : sole_argument(call));
  for (const Node* other : each<Node>(evaluated)) {
    if (other != nullptr && equal(canonical(other), canonical(expr))) return true;
  }
  return false;
}

// Whether computing it for the missing rows raises no error that the query would not.
bool is_safe(const Draft& draft, const Node* expr) {
  if (!may_raise(expr) || is_always_evaluated(draft, expr)) return true;
  const Aggref* call = as<Aggref>(expr);
  return call != nullptr && call->aggfilter == nullptr && sole_argument(call) != nullptr &&
         is_always_evaluated(draft, sole_argument(call));
}

Relids columns_used(const Draft& draft, const Query* result) {
  Query whole = *result;
  whole.rtable = draft.rtable;
  whole.jointree = makeFromExpr(NIL, nullptr);
  List* conditions = NIL;
  draft.from->for_each_clause([&](List*& clause) { conditions = list_concat(conditions, clause); });
  whole.jointree->quals = all_of(conditions);
  Relids used = nullptr;
  for_each_var(&whole, [&](Var* var) {
    if (var->varno == draft.pairing.view_entry) used = bms_add_member(used, var->varattno);
  });
  return used;
}

void group_by(Query* query, Node* key) {
  const auto resno = static_cast<AttrNumber>(list_length(query->targetList) + 1);
  TargetEntry* entry = makeTargetEntry(as_expr(key), resno, nullptr, true);
  query->targetList = lappend(query->targetList, entry);
  add_group_key(query, entry);
}

bool group_missing_rows(Draft& draft, Query* rest, List* keys) {
  for (Node* key : each<Node>(keys)) {
    if (!bms_is_subset(tables_of(key), draft.pairing.covered) || !is_safe(draft, key)) return false;
    group_by(rest, key);
  }
  if (keys == NIL)
    rest->havingQual = make_comparison(count_rows(), BTGreaterStrategyNumber, make_bigint(0));
  rest->hasAggs = keys == NIL || has_aggregate(rest->targetList);
  return true;
}

Query* with_tables(Query* query, List* rtable, JoinGroup* from, List* conditions) {
  query->rtable = rtable;
  from->conditions = conditions;
  return with_joins(query, *from);
}

}  // namespace

RangeTblEntry* union_with_sources(Draft& draft, const Query* result, Grouping grouping) {
  Pairing& pairing = draft.pairing;
  const Facts asked(&pairing.scope, pairing.present,
                    list_concat_copy(pairing.policies, draft.covered_conditions));
  // An edge is made of the query's own bound, which an index scan would evaluate in any case.
  const List* of_view = list_difference_ptr(draft.boundary, draft.edges);
  if (may_raise(of_view) || has_sublink(of_view) || asked.refutes(draft.boundary)) return nullptr;

  const std::optional<Scan> scan = scan_of_view(draft, draft.view_arm_filters);
  if (!scan) return nullptr;
  RangeTblEntry* view = scan->entry;
  Query* stored = make_select();
  Query* rest = make_select();
  Relids used = columns_used(draft, result);
  List* keys = NIL;
  bool needs_all_keys = !grouping.regroups || grouping.one_row;
  for (AttrNumber attno = 1; attno <= bms_prev_member(used, -1) || attno == 1; ++attno) {
    const auto column = std::ranges::find(draft.layout.columns, attno,
                                          [](const Column& c) { return c.stored->varattno; });
    const char* name = attno <= list_length(view->eref->colnames)
                           ? nth<String>(view->eref->colnames, attno - 1)->sval
                           : "";
    if (!bms_is_member(attno, used)) {
      for (Query* arm : {stored, rest})
        add_output(arm, makeNullConst(INT4OID, -1, InvalidOid), name);
      continue;
    }
    Node* definition = column->definition;
    if (!bms_is_subset(tables_of(definition), pairing.covered) || has_sublink(definition) ||
        !is_safe(draft, definition)) {
      return nullptr;
    }
    add_output(stored, column->stored, name);
    add_output(rest, conform(definition, column->stored), name);
    if (list_member(draft.layout.keys, definition)) {
      keys = lappend(keys, definition);
    } else if (!IsA(definition, Aggref)) {
      needs_all_keys = true;
    }
  }
  if (pairing.view->grouped &&
      !group_missing_rows(draft, rest, needs_all_keys ? draft.layout.keys : keys))
    return nullptr;

  List* rtable = lappend(list_copy(pairing.scope.rtable), view);
  List* arms = list_of(with_tables(
      stored, rtable, create<JoinGroup>(bms_make_singleton(pairing.view_entry)), scan->conditions));
  for (const List* missing : each<List>(missing_rows(draft, asked))) {
    arms = lappend(arms, with_tables(copy(rest), rtable, pairing.covered_joins->clone(),
                                     list_concat_copy(draft.covered_conditions, missing)));
  }
  Query* both = union_all(arms);
  RangeTblEntry* entry = subquery_entry(both);
  // Conditions from above must not overtake those of the arms.
  entry->security_barrier = std::ranges::any_of(draft.filters, [](const Filter& filter) {
    return filter.step == Filter::Step::having && may_raise(filter.condition);
  });
  return entry;
}

}  // namespace livemv::match
