// Tries the ways to read one view for one pairing, cheapest first: each of its layouts; with no
// table joined back, then with those whose columns were missed; without grouping again, then with.
#include "pg/query.hpp"
#include "pg/steps.hpp"
#include "rewrite/match/draft.hpp"

namespace livemv::match {
namespace {

bool can_split(const Pairing& pairing) {
  const Block& view = *pairing.view;
  for (int table = -1; (table = bms_next_member(pairing.covered, table)) >= 0;) {
    if (pairing.scope.entry(table)->rtekind != RTE_RELATION) return false;
  }
  bool is_self_contained = true;
  pairing.covered_joins->for_each_clause([&](List*& clause) {
    is_self_contained = is_self_contained && !has_sublink(clause) && !has_outer_reference(clause);
  });
  // The rows of one grouping set are those of a view by its keys, if nothing was done across sets.
  const bool mixes_sets =
      !view.sets.empty() && (view.query->hasWindowFuncs || view.query->hasTargetSRFs ||
                             view.query->distinctClause != NIL);
  return is_self_contained && pairing.presences.empty() && !mixes_sets && view.having == NIL &&
         !cuts_rows(view.query) && !pairing.indexed->unstable;
}

// Whether the view still saves work if a table is joined back. A plain copy of that table does not.
bool gains_from_join_back(const Pairing& pairing) {
  const Block& view = *pairing.view;
  return view.grouped || view.from->conditions != NIL || cuts_rows(view.query) ||
         view.query->hasWindowFuncs || bms_membership(pairing.covered) == BMS_MULTIPLE;
}

// A subquery's ORDER BY shows through where nothing sorts or groups its rows, and a view has no
// order.
bool loses_order(const Pairing& pairing) {
  int table = 0;
  if (!bms_get_singleton_member(pairing.query->from->all_tables(), &table)) return false;
  const RangeTblEntry* entry = pairing.scope.entry(table);
  const Block& query = *pairing.query;
  const bool absorbs_order = query.grouped
                                 ? pairing.view->grouped
                                 : query.query->sortClause != NIL || cuts_rows(pairing.view->query);
  return entry->rtekind == RTE_SUBQUERY && entry->subquery->sortClause != NIL && !absorbs_order &&
         pairing.duplicates_matter;
}

// In a split match, whether each group comes wholly from the view or wholly from the sources.
bool splits_between_groups(Draft& draft) {
  return !draft.split ||
         Translator(draft, Facts(&draft.pairing.scope, nullptr, NIL)).translate(draft.boundary) !=
             nullptr;
}

// A view with no keys has a row even for no source rows. That is right only as the total of a query
// that has no keys either.
bool exclude_empty_group(Draft& draft) {
  const Block& query = *draft.pairing.query;
  if (!draft.pairing.view->grouped || draft.layout.keys != NIL || draft.layout.keeps_sets)
    return true;
  Node* count = stored_count(draft);
  if (count == nullptr) {
    return (query.grouped && query.keys == NIL && bms_is_empty(draft.extra_tables())) ||
           draft.pairing.reject(
               MatchStep::grouping,
               "the view lacks count(*), which would tell whether it stands for any row");
  }
  draft.filters.push_back({make_comparison(count, BTGreaterStrategyNumber, make_bigint(0)),
                           Filter::Step::rows_of_layout, 0});
  draft.has_no_empty_group = true;
  return true;
}

Vector<Grouping> groupings_for(Draft& draft) {
  const Pairing& pairing = draft.pairing;
  const Block& query = *pairing.query;
  if (!pairing.view->grouped) return {{query.grouped, false}};
  if (!query.grouped) {
    const List* distinct = clause_expressions(query.query->distinctClause, query.query);
    const bool is_unique = distinct != NIL && !query.query->hasTargetSRFs &&
                           !draft.layout.keeps_sets && splits_between_groups(draft) &&
                           has_one_row_per_group(draft, distinct);
    return {{false, is_unique}};
  }
  const bool is_filtered = std::ranges::any_of(draft.filters, [](const Filter& filter) {
    return filter.step == Filter::Step::policy || filter.step == Filter::Step::where;
  });
  const bool is_alone = !draft.is_nullable() && bms_is_empty(draft.extra_tables());
  if (draft.layout.keeps_sets) {
    // Filtering away the one row of an empty grouping set would lose a total of nothing.
    const bool has_total =
        std::ranges::any_of(query.sets, [](Relids set) { return bms_is_empty(set); });
    if (!is_alone || (has_total && (is_filtered || !pairing.presences.empty()))) return {};
    return {{false, true}};
  }
  const bool one_row = query.sets.empty() && splits_between_groups(draft) &&
                       has_one_row_per_group(draft, query.keys);
  const bool has_each_group = query.keys != NIL
                                  ? draft.layout.keys != NIL
                                  : draft.layout.keys == NIL && !is_filtered && is_alone &&
                                        !draft.split && pairing.presences.empty();
  if (one_row && has_each_group) return {{false, true}, {true, true}};
  return {{true, one_row}};
}

void drop_unused_ctes(Query* query) {
  List* ctes = std::exchange(query->cteList, NIL);
  const bool is_read = any_node(query, [](Node* node, int depth) {
    const auto* entry = as<RangeTblEntry>(node);
    return entry != nullptr && entry->rtekind == RTE_CTE &&
           static_cast<int>(entry->ctelevelsup) == depth;
  });
  query->cteList = is_read ? ctes : NIL;
  query->hasRecursive = query->hasRecursive && is_read;
}

Query* finish(Draft& draft, Grouping grouping) {
  Pairing& pairing = draft.pairing;
  const bool is_own_total = pairing.query->grouped && !grouping.regroups;
  if (!is_own_total && !exclude_empty_group(draft)) return nullptr;
  Query* result = match_outputs(draft, grouping);
  if (result == nullptr) return nullptr;
  const std::optional<Scan> scan =
      draft.split ? Scan{nullptr, in_safe_order(draft.filters, pairing.view_entry)}
                  : scan_of_view(draft, draft.filters);
  if (!scan) return nullptr;
  Assert(bms_is_subset(bms_intersect(draft.from->all_tables(), pairing.covered), draft.rejoined));
  draft.host->conditions = list_concat_copy(draft.join_backs, scan->conditions);
  RangeTblEntry* entry = draft.split ? union_with_sources(draft, result, grouping) : scan->entry;
  if (entry == nullptr) return nullptr;
  result->rtable = lappend(list_copy(draft.rtable), entry);
  result = with_joins(result, *draft.from);
  drop_unused_ctes(result);
  return result;
}

Query* write(Draft& draft) {
  if (!match_conditions(draft)) {
    draft.pairing.diagnosis->may_lack_rows = true;
    return nullptr;
  }
  const size_t filters = draft.filters.size();
  for (const Grouping grouping : groupings_for(draft)) {
    if (Query* result = finish(draft, grouping)) return result;
    draft.filters.resize(filters);
    draft.host->conditions = NIL;
  }
  return nullptr;
}

// Each failed draft names a table whose column it missed, and the next joins that table back too.
//     view:  SELECT s.id FROM sale s JOIN product p ON p.id = s.product
// A query of p.name misses p. Joining p back misses s.product, so s is joined back, and then p.
// A table that cannot be joined back, and misses no new one, is given up.
Query* write_with_join_backs(Pairing& pairing, const Layout& layout, bool split) {
  Vector<int> wanted;  // the later ones are joined first
  Relids tried = split || !gains_from_join_back(pairing) ? bms_copy(pairing.covered) : nullptr;
  Vector<int> missed;
  for (;;) {
    if (out_of_steps()) return nullptr;
    JoinGroup* from = pairing.from->clone();
    Draft draft{pairing,
                layout,
                split,
                from,
                from->group_of(pairing.view_entry),
                list_copy(pairing.scope.rtable)};
    const auto unjoined = std::find_if_not(wanted.rbegin(), wanted.rend(),
                                           [&](int table) { return join_back(draft, table); });
    const bool is_joined = unjoined == wanted.rend();
    if (Query* result = is_joined ? write(draft) : nullptr) return result;

    const auto is_new = [&](int table) { return !bms_is_member(table, tried); };
    const bool is_shorter = !is_joined && std::ranges::none_of(draft.missed, is_new);
    if (is_shorter) wanted.erase(std::next(unjoined).base());
    missed.insert(missed.end(), draft.missed.begin(), draft.missed.end());
    const auto next = std::find_if(missed.rbegin(), missed.rend(), is_new);
    if (is_shorter && !wanted.empty()) continue;
    if (next == missed.rend()) return nullptr;
    wanted.push_back(*next);
    tried = bms_add_member(tried, *next);
  }
}

}  // namespace

Query* write_substitute(Pairing& pairing, bool split) {
  if (split && !can_split(pairing)) return nullptr;
  const Block& query = *pairing.query;
  if (pairing.view->grouped && !query.grouped &&
      !ignores_repeated_rows(query, pairing.duplicates_matter) && !has_group_per_row(pairing)) {
    pairing.reject(MatchStep::grouping,
                   "the view is grouped or DISTINCT, and the query needs each row");
    return nullptr;
  }
  if (loses_order(pairing)) {
    pairing.reject(
        MatchStep::outputs,
        "the query returns its rows in a subquery's order, which the view does not keep");
    return nullptr;
  }
  pair_windows(pairing);
  for (const Layout& layout : layouts_of(pairing)) {
    if (split && layout.keeps_sets) continue;
    if (Query* result = write_with_join_backs(pairing, layout, split)) return result;
  }
  return nullptr;
}

}  // namespace livemv::match
