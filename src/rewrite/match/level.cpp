// Tries the views that the filter tree and the sieve keep on one level of a statement, those that
// seem to save the most first. There are two passes. The first asks a view for all the rows. The
// second is "split": the sources supply those that the view lacks.
//
// A view is prepared once for the whole statement, and a level's forms once for all the views.
// Only attempts on the statement as written, in the first pass, give a reason to explain_rewrite.
#include "rewrite/match/level.hpp"

#include "pg/catalogs.hpp"
#include "pg/query.hpp"
#include "pg/steps.hpp"
#include "rewrite/match/forms.hpp"

namespace livemv::match {
namespace {

constexpr size_t max_matches = 12;  // for each level

// Steps for the caller's objection, which looks at rights and locks.
constexpr int64 objection_steps = 5 * microsecond;

bool groups(const IndexedView& indexed) {
  return indexed.query->hasAggs || indexed.query->groupClause != NIL;
}

// Negative if it is not known.
double stored_rows(const IndexedView& indexed) {
  take_steps(microsecond / 4);
  const auto row = relation_row(indexed.view);
  return row ? row->reltuples : -1;
}

struct Form {
  const Block* block;
  Demands demands;
  Rewritten basis;  // what the form relies on
};

const Form* make_form(const std::optional<Rewritten>& rewritten) {
  const Block* block = rewritten ? make_block(rewritten->query) : nullptr;
  return block != nullptr ? create<Form>(block, demands_of(*block), *rewritten) : nullptr;
}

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

// One of forms_of a level, and those that are made from it when a view first needs them.
struct Forms {
  // Null if the view could not gain by it, or there is no such form.
  const Form* sublinks_joined(const IndexedView& indexed, bool duplicates_matter) {
    if (indexed.tables.size() < 2) return nullptr;
    if (!joined) joined = make_form(with_sublinks_joined(*plain.block, duplicates_matter));
    return *joined;
  }

  const Form* bare_left_joins(const IndexedView& indexed) {
    if (indexed.tables.size() < 2) return nullptr;
    if (!bare) bare = make_form(with_bare_left_joins(*plain.block));
    return *bare;
  }

  Form plain;
  std::optional<const Form*> joined = {};
  std::optional<const Form*> bare = {};
};

void Rewritten::rest_on(const Rewritten& part) {
  for (const Oid view : part.views) {
    if (std::ranges::count(views, view) == 0) views.push_back(view);
  }
  relied_on.insert(part.relied_on.begin(), part.relied_on.end());
  key_checked.insert(part.key_checked.begin(), part.key_checked.end());
}

LevelMatcher::LevelMatcher(const MatchRequest& request, Effort effort, Budget& budget)
    : request_(request),
      effort_(effort),
      budget_(budget),
      steps_reserved_(budget.search - (budget.spare / 2)),
      untouchable_(written_or_locked(request.statement)) {}

bool LevelMatcher::can_spare_steps() {
  if (!out_of_steps() && steps_left >= steps_reserved_) return true;
  budget_.has_ended_search = true;
  return false;
}

Vector<LevelMatcher::Prospect> LevelMatcher::prospects_for(const Level& level,
                                                           Vector<Forms>& forms) const {
  Vector<Prospect> prospects;
  const auto views = views_for(*request_.index, level.query, level.duplicates_matter, effort_);
  if (views.empty()) return prospects;
  for (const Block* block : forms_of(const_cast<Query*>(level.query)))
    forms.push_back({{block, demands_of(*block), {}}});

  for (const IndexedView* indexed : views) {
    if (forms.empty() || !can_take_steps(2)) return {};
    if (indexed->offers == nullptr || effort_ == Effort::everything) {
      prospects.push_back({indexed, Share::some, true, false, HUGE_VAL});
      continue;
    }
    const auto replaced = [&](Share share) {
      std::optional<double> most;
      for (Forms& form : forms) {
        const Form* joined = form.sublinks_joined(*indexed, level.duplicates_matter);
        for (const Form* each : {static_cast<const Form*>(&form.plain), joined}) {
          if (each != nullptr)
            most = std::max(most, Sieve(*indexed->offers, each->demands, share).rows_replaced());
        }
      }
      return most;
    };
    const std::optional<double> in_part = replaced(Share::some);
    if (!in_part) continue;
    const std::optional<double> whole = replaced(Share::all);
    const double rows = stored_rows(*indexed);
    // A view with few of the rows leaves nearly all the work to the sources, unless the query
    // itself wants few.
    const bool has_few =
        effort_ == Effort::promising && !groups(*indexed) && rows >= 0 && rows < *in_part / 4;
    const Share split = has_few ? Share::up_to_bound : Share::some;
    if (!whole && has_few && !replaced(split)) continue;
    prospects.push_back({indexed, split, whole.has_value(), !whole,
                         whole.value_or(*in_part) - std::max(rows, 0.0)});
  }
  take_steps(4 * std::ssize(prospects));
  std::ranges::sort(prospects, {}, [](const Prospect& prospect) {
    return std::pair{-prospect.rows_saved, prospect.indexed->view};
  });
  return prospects;
}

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
  take_steps(objection_steps);
  if (reason == nullptr) without_step_limit([&] { reason = request_.objection(indexed.view); });
  if (reason == nullptr) {
    view.forms = forms_of_view(indexed.query);
    if (view.forms.empty())
      reason = "the view reads no table at its top level, or is lateral across an outer join";
  }
  view.diagnosis.reason = reason;
  if (reason != nullptr) view.diagnosis.step = MatchStep::outputs;
  return view;
}

std::optional<Rewritten> LevelMatcher::match_view(const Level& level, Vector<Forms>& forms,
                                                  Prospect& prospect, bool split) {
  const IndexedView& indexed = *prospect.indexed;
  View& view = prepare(indexed);
  Diagnosis silent;
  Diagnosis* diagnosis = split || level.views_used != NIL ? &silent : &view.diagnosis;
  diagnosis->may_lack_rows = false;
  const auto solve_form = [&](const Form* form, const Block* definition, Diagnosis* reasons) {
    if (form == nullptr) return std::optional<Rewritten>();
    std::optional<Sieve> sieve;
    if (indexed.offers != nullptr && effort_ != Effort::everything)
      sieve.emplace(*indexed.offers, form->demands, split ? prospect.split : Share::all);
    std::optional<Rewritten> found = solve({form->block, level.duplicates_matter, &indexed,
                                            definition, reasons, sieve ? &*sieve : nullptr},
                                           split);
    if (found) found->rest_on(form->basis);
    return found;
  };
  for (Forms& form : forms) {
    for (const Block* definition : view.forms) {
      Assert(
          std::ranges::none_of(indexed.tables, [&](Oid id) { return untouchable_.contains(id); }));
      std::optional<Rewritten> found;
      if (!split && !definition->query->hasSubLinks)
        found =
            solve_form(form.sublinks_joined(indexed, level.duplicates_matter), definition, &silent);
      if (!found) found = solve_form(&form.plain, definition, diagnosis);
      if (!found && !split) {
        found = solve_form(make_form(with_view_subqueries(*form.plain.block, *definition, indexed)),
                           definition, diagnosis);
      }
      if (!found && !split) found = solve_form(form.bare_left_joins(indexed), definition, &silent);
      if (!found) continue;
      found->views.push_back(indexed.view);
      view.matched = true;
      return found;
    }
  }
  prospect.try_split = diagnosis->may_lack_rows || effort_ == Effort::everything;
  return std::nullopt;
}

Vector<Rewritten> LevelMatcher::match(const Level& level) {
  Vector<Rewritten> matches;
  Vector<Forms> forms;
  Vector<Prospect> prospects = prospects_for(level, forms);
  const bool explains = effort_ == Effort::everything;
  bool has_grouped = false;
  bool is_served = false;  // a match can be read, and the others could only be better
  // A view that has all the rows is better than one that has some, unless that one saves grouping.
  for (const bool split : {false, true}) {
    const bool only_grouped = !matches.empty() && !explains;
    is_served = is_served && has_grouped;
    for (Prospect& prospect : prospects) {
      const IndexedView& indexed = *prospect.indexed;
      if (!(split ? prospect.try_split : prospect.try_whole) ||
          (only_grouped && !groups(indexed)) ||
          (list_member_oid(level.views_used, indexed.view) && (split || level.is_rewritten))) {
        continue;
      }
      if (out_of_steps() || (matches.size() >= max_matches && !explains) ||
          (is_served && !can_spare_steps())) {
        break;
      }
      const std::optional<Rewritten> found = match_view(level, forms, prospect, split);
      if (!found) continue;
      matches.push_back(*found);
      has_grouped = has_grouped || groups(indexed);
      if (!is_served) without_step_limit([&] { is_served = !request_.is_stale(indexed.view); });
    }
  }
  return matches;
}

void LevelMatcher::report() const {
  const auto shortlist = views_for(*request_.index, request_.statement, true, effort_);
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
    if (budget_.has_ended_search) {
      request_.verdicts->push_back({relid, false, out_of_budget});
      continue;
    }
    const char* reason = view != nullptr ? view->diagnosis.reason : nullptr;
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
