// Tries each view that the filter tree keeps on one level of a statement, in two passes. The first
// asks a view for all the rows. The second is "split": the sources supply those that the view
// lacks.
//
// A view is prepared once for the whole statement, and all levels draw on one budget of attempts.
// Only attempts on the statement as written, in the first pass, give a reason to explain_rewrite.
#include "rewrite/match/level.hpp"

#include "pg/query.hpp"
#include "rewrite/match/forms.hpp"

namespace livemv::match {
namespace {

// The attempts are counted over a whole statement, and the matches for each level.
constexpr int max_attempts = 4000;
constexpr size_t max_matches = 12;

// A view's rows must not depend on a sample, a policy or where a row was stored.
const char* why_never_matched(const Query* view) {
  const char* reason = nullptr;
  any_node(view, [&](Node* node, int) {
    const auto* entry = as<RangeTblEntry>(node);
    if (entry != nullptr && entry->tablesample != nullptr) reason = "the view samples a table";
    if (entry != nullptr && entry->securityQuals != NIL)
      reason = "row-level security applies to the view's definition";
    if (IsA(node, Query) && cast<Query>(node)->rowMarks != NIL)
      reason = "the view's definition locks rows";
    if (IsA(node, Var) && cast<Var>(node)->varattno < 0) reason = "the view reads a system column";
    return reason != nullptr;
  });
  return reason;
}

Set<Oid> written_or_locked(const Query* statement) {
  Set<Oid> relations;
  for (const Query* query : nodes_in<Query>(statement)) {
    if (query->resultRelation > 0) relations.insert(rte_at(query, query->resultRelation)->relid);
    for (const RowMarkClause* mark : each<RowMarkClause>(query->rowMarks)) {
      relations.insert(rte_at(query, static_cast<int>(mark->rti))->relid);
    }
  }
  return relations;
}

// Adds to a reason that a policy applies to one of the view's tables. A policy inside a subquery,
// or on the table that a foreign key refers to, makes a match fail with a reason that does not name
// it.
const char* with_policy(const char* reason, const Query* statement, const IndexedView& indexed) {
  for (const RangeTblEntry* entry : nodes_in<RangeTblEntry>(statement)) {
    if (entry->securityQuals == NIL || std::ranges::count(indexed.tables, entry->relid) == 0)
      continue;
    const char* table = quote_identifier(get_rel_name(entry->relid));
    return contain_volatile_functions(as_node(entry->securityQuals))
               ? psprintf("a row-level policy on table %s calls a volatile function", table)
               : psprintf("%s (a row-level policy applies to table %s)", reason, table);
  }
  return reason;
}

}  // namespace

void Rewritten::rest_on(const Rewritten& part) {
  for (const Oid view : part.views) {
    if (std::ranges::count(views, view) == 0) views.push_back(view);
  }
  relied_on.insert(part.relied_on.begin(), part.relied_on.end());
  key_checked.insert(part.key_checked.begin(), part.key_checked.end());
}

LevelMatcher::LevelMatcher(const MatchRequest& request, Effort effort)
    : request_(request),
      effort_(effort),
      untouchable_(written_or_locked(request.statement)),
      attempts_left_(max_attempts) {}

LevelMatcher::View& LevelMatcher::prepare(const IndexedView& indexed) {
  if (const auto known = views_.find(indexed.view); known != views_.end()) return *known->second;
  View& view = *(views_[indexed.view] = create<View>());
  view.diagnosis.wanted = request_.verdicts != nullptr;
  const char* reason = why_never_matched(indexed.query);
  for (const Oid table : indexed.tables) {
    if (untouchable_.contains(table))
      reason =
          psprintf("the statement writes or locks table %s", quote_identifier(get_rel_name(table)));
  }
  if (reason == nullptr) reason = request_.objection(indexed.view);
  if (reason == nullptr) {
    view.forms = forms_of_view(indexed.query);
    if (view.forms.empty())
      reason = "the view reads no table at its top level, or is lateral across an outer join";
  }
  view.diagnosis.reason = reason;
  if (reason != nullptr) view.diagnosis.step = MatchStep::outputs;
  return view;
}

std::optional<Rewritten> LevelMatcher::match_view(const Level& level, const Vector<Block*>& forms,
                                                  const IndexedView& indexed, bool split) {
  View& view = prepare(indexed);
  Diagnosis silent;
  Diagnosis* diagnosis = split || level.views_used != NIL ? &silent : &view.diagnosis;
  const auto solve_for = [&](const Block* query, const Block* definition, Diagnosis* reasons) {
    return solve({query, level.duplicates_matter, &indexed, definition, reasons}, split,
                 attempts_left_);
  };
  const auto solve_other_form = [&](const std::optional<Rewritten>& form, const Block* definition,
                                    Diagnosis* reasons) {
    const Block* query = form ? make_block(form->query) : nullptr;
    std::optional<Rewritten> found =
        query != nullptr ? solve_for(query, definition, reasons) : std::nullopt;
    if (found) found->rest_on(*form);
    return found;
  };
  for (const Block* query : forms) {
    for (const Block* definition : view.forms) {
      Assert(
          std::ranges::none_of(indexed.tables, [&](Oid id) { return untouchable_.contains(id); }));
      std::optional<Rewritten> found;
      if (!split && indexed.tables.size() > 1 && !definition->query->hasSubLinks) {
        found = solve_other_form(with_sublinks_joined(*query, level.duplicates_matter), definition,
                                 &silent);
      }
      if (!found) found = solve_for(query, definition, diagnosis);
      if (!found && !split)
        found = solve_other_form(with_view_subqueries(*query, *definition, indexed), definition,
                                 diagnosis);
      if (!found && !split && indexed.tables.size() > 1)
        found = solve_other_form(with_bare_left_joins(*query), definition, &silent);
      if (!found) continue;
      found->views.push_back(indexed.view);
      view.matched = true;
      return found;
    }
  }
  return std::nullopt;
}

Vector<Rewritten> LevelMatcher::match(const Level& level) {
  Vector<Rewritten> matches;
  const Vector<const IndexedView*> shortlist =
      views_for(*request_.index, level.query, level.duplicates_matter, effort_);
  if (shortlist.empty()) return matches;
  const Vector<Block*> forms = forms_of(const_cast<Query*>(level.query));
  const bool explains = effort_ == Effort::everything;
  // A view that has all the rows is better than one that has some, unless that one saves grouping.
  for (const bool split : {false, true}) {
    if (forms.empty()) break;
    const bool only_grouped = !matches.empty() && !explains;
    for (const IndexedView* indexed : shortlist) {
      if (attempts_left_ <= 0 || (matches.size() >= max_matches && !explains)) break;
      if (only_grouped && !indexed->query->hasAggs && indexed->query->groupClause == NIL) continue;
      const auto is_this_view = [&](const Rewritten& other) {
        return other.views[0] == indexed->view;
      };
      if ((list_member_oid(level.views_used, indexed->view) && (split || level.is_rewritten)) ||
          std::ranges::any_of(matches, is_this_view)) {
        continue;
      }
      if (std::optional<Rewritten> found = match_view(level, forms, *indexed, split))
        matches.push_back(*found);
    }
  }
  return matches;
}

void LevelMatcher::report(const Vector<const IndexedView*>& shortlist) const {
  Set<Oid> listed;
  for (const IndexedView* indexed : shortlist) listed.insert(indexed->view);
  for (const auto& [relid, view] : views_) {
    if (view->matched) listed.insert(relid);
  }
  for (const Oid relid : listed) {
    const auto known = views_.find(relid);
    const View* view = known != views_.end() ? known->second : nullptr;
    if (view != nullptr && view->matched) {
      request_.verdicts->push_back({relid, true, "the view can answer the query"});
      continue;
    }
    const char* reason = view != nullptr ? view->diagnosis.reason : nullptr;
    if (reason == nullptr && attempts_left_ <= 0)
      reason = "the search was cut short before it reached this view";
    if (reason == nullptr) {
      reason =
          "the query reads the view's tables only where it writes or locks rows, calls a volatile "
          "function, or is lateral across an outer join";
    }
    if (view == nullptr || view->diagnosis.cause != Cause::policy)
      reason = with_policy(reason, request_.statement,
                           **std::ranges::find(shortlist, relid, &IndexedView::view));
    request_.verdicts->push_back({relid, false, reason});
  }
}

}  // namespace livemv::match
