// Applies the reader's row-level policies on top of a view.
//     view:    SELECT tenant, day, sum(total) AS revenue FROM orders GROUP BY tenant, day
//     policy:  tenant = current_tenant()
//     query:   SELECT sum(total) FROM orders WHERE shown(day)
//     SELECT sum(revenue) FROM view [security qual: tenant = current_tenant()] WHERE shown(day)
// A stored row that passes the view's security quals stands only for source rows that the policies
// let through. The proof of that uses none of the query's own conditions, because the planner may
// evaluate those in any order.
#include "pg/query.hpp"
#include "rewrite/match/draft.hpp"

namespace livemv::match {
namespace {

using Step = Filter::Step;

bool optional_parts_pass(Pairing& pairing, const JoinGroup& group, Relids present,
                         const List* given);

// A hidden row of an optional part would have to be replaced by NULLs, which no filter does. So the
// view's own join must find no such row.
bool part_passes(Pairing& pairing, const JoinGroup& part, Relids present, const List* given) {
  check_stack_depth();
  present = bms_union(present, part.tables);
  given = list_concat_copy(given, conditions_within(part.conditions, present));
  for (int table = -1; (table = bms_next_member(part.tables, table)) >= 0;) {
    const RangeTblEntry* entry = pairing.scope.entry(table);
    if (entry->securityQuals != NIL &&
        !Facts(&pairing.scope, present, given).implies(all_of(entry->securityQuals))) {
      return pairing.reject(MatchStep::outputs,
                            "a row-level policy applies to %s inside an outer join of the view",
                            entry, Cause::policy);
    }
  }
  return optional_parts_pass(pairing, part, present, given);
}

bool optional_parts_pass(Pairing& pairing, const JoinGroup& group, Relids present,
                         const List* given) {
  for (const FullJoin& join : group.full) {
    for (const JoinGroup* side : join.sides) {
      if (!part_passes(pairing, *side, nullptr, NIL)) return false;
    }
  }
  return std::ranges::all_of(group.optional, [&](const JoinGroup* optional) {
    return part_passes(pairing, *optional, present, given);
  });
}

bool is_on_view(const Draft& draft, const Node* condition) {
  return bms_is_subset(tables_of(condition), bms_make_singleton(draft.pairing.view_entry));
}

}  // namespace

bool gather_policies(Pairing& pairing) {
  const JoinGroup& view = *pairing.view->from;
  for (int table = -1; (table = bms_next_member(pairing.covered, table)) >= 0;) {
    const RangeTblEntry* entry = pairing.scope.entry(table);
    if (entry->securityQuals == NIL) continue;
    // The planner would drop them from a subquery that it merges into its parent.
    if (entry->rtekind != RTE_RELATION || !OidIsValid(pairing.indexed->view)) {
      return pairing.reject(MatchStep::tables,
                            "a row-level policy applies to %s inside a subquery of the view", entry,
                            Cause::policy);
    }
    pairing.is_under_policy = true;
    if (bms_is_member(table, view.tables))
      pairing.policies = list_concat(pairing.policies, entry->securityQuals);
  }
  if (!pairing.is_under_policy) return true;
  const List* given =
      list_concat_copy(pairing.policies, conditions_within(view.conditions, view.tables));
  return optional_parts_pass(pairing, view, view.tables, given);
}

bool apply_policies(Draft& draft, List*& known, Vector<Filter>& filters) {
  Pairing& pairing = draft.pairing;
  for (Node* policy : each<Node>(pairing.policies)) {
    const Translator translator(draft, {&pairing.scope, pairing.present, known});
    List* tests = NIL;
    for (Node* condition : each<Node>(conjuncts(policy))) {
      if (translator.facts().implies(condition)) continue;
      Node* written = translator.translate(condition);
      if (written == nullptr || !is_on_view(draft, written)) {
        return draft.reject_missing(MatchStep::conditions,
                                    "the view lacks %s, which a row-level policy tests", condition,
                                    Cause::policy);
      }
      tests = lappend(tests, written);
    }
    if (tests != NIL) filters.push_back({all_of(tests), Step::policy, 0});
    known = list_concat(known, conjuncts(policy));
  }
  return true;
}

bool is_security_qual(const Draft& draft, const Filter& filter) {
  return draft.pairing.is_under_policy && filter.step <= Step::policy;
}

std::optional<Scan> scan_of_view(const Draft& draft, const Vector<Filter>& filters) {
  RangeTblEntry* entry = entry_for(*draft.pairing.indexed);
  Vector<Filter> others;
  List* of_layout = NIL;
  for (const Filter& filter : filters) {
    if (!is_security_qual(draft, filter)) {
      Assert(filter.step != Step::policy);  // a policy is never a plain condition
      others.push_back(filter);
    } else if (!is_on_view(draft, filter.condition)) {
      return std::nullopt;
    } else {
      List*& list = filter.step == Step::policy ? entry->securityQuals : of_layout;
      list = lappend(list, filter.condition);
    }
  }
  if (of_layout != NIL) entry->securityQuals = lcons(all_of(of_layout), entry->securityQuals);
  return Scan{entry, in_safe_order(others, draft.pairing.view_entry)};
}

}  // namespace livemv::match
