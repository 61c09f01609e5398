// Matching takes no lock, so find_matches starts again if the catalogs changed while it ran.
//
// Each substitute is then planned in a subtransaction, under locks that are taken without waiting
// and released at once. One that is busy, fails to plan or costs more than the sources is left out.
// So is one that the budget does not cover (budget.cpp). The others record what the gate must check
// before it runs them: see Alternative in routes.hpp.
#include "rewrite/plan/alternatives.hpp"

#include "analysis/definition/other_extensions.hpp"
#include "capture/freshness.hpp"
#include "catalog/settings.hpp"
#include "pg/catalogs.hpp"
#include "pg/errors.hpp"
#include "pg/locks.hpp"
#include "pg/planner.hpp"
#include "pg/seal.hpp"
#include "pg/steps.hpp"
#include "rewrite/gate/conditions.hpp"
#include "rewrite/plan/budget.hpp"
#include "rewrite/plan/statement.hpp"
#include "rewrite/plan/view_index.hpp"

namespace livemv {
namespace {

constexpr int match_attempts = 3;
// For the subtransaction, the locks and the copies that planning a substitute takes.
constexpr int64 alternative_steps = 30 * microsecond;

struct Matches {
  Vector<Substitute> substitutes;
  List* waiting = NIL;  // as in Routes
  SearchOutcome outcome = {};
  Stamp stamp = 0;
};

void report(Vector<Verdict>* verdicts, const Substitute& substitute, const char* reason) {
  if (verdicts == nullptr) return;
  for (const Oid view : substitute.views) verdicts->push_back({view, false, reason});
}

bool is_free(Oid view) {
  const List* locks = locks_for(view);
  if (!try_lock(locks)) return false;
  unlock(locks);
  return true;
}

// Whether a manual view would be passed over by the gate now. Other views are soon fresh again.
bool is_stale(Oid relid) {
  const LiveView* view = find_live_view(relid);
  if (view == nullptr || view->options.maintenance != Maintenance::manual || !ActiveSnapshotSet() ||
      IsolationIsSerializable()) {
    return false;
  }
  bool stale = false;
  releasing_locks([&] {
    view = try_lock(list_make1_oid(relid)) ? find_live_view(relid) : nullptr;
    stale = view == nullptr || !view->populated ||
            freshness(*view, GetActiveSnapshot()).standing == Standing::stale;
  });
  return stale;
}

// Has the set learn of the candidates on these tables. False if the budget does not cover them all.
bool learn_candidates(CandidateSet& set, const List* tables, const Budget& budget) {
  bool is_covered = true;
  for (const Oid table : each<Oid>(tables)) {
    if (set.is_complete_for(table)) continue;
    if (can_afford_views(count_views_naming(table), set.completed_at.contains(table), budget)) {
      complete_for(set, table);
    } else {
      is_covered = false;
    }
  }
  return is_covered;
}

Matches match_once(const Query* statement, Vector<Verdict>* verdicts, Budget& budget) {
  Matches matches;
  const List* tables = tables_with_candidates(statement);
  CandidateSet& set = candidate_set();
  budget.has_ended_search = !learn_candidates(set, tables, budget);
  const ViewIndex* index = index_of(set);
  if (index == nullptr) {
    matches.outcome.provisional = true;
    return matches;
  }
  const auto objection = [&](Oid relid) -> const char* {
    const LiveView* view = find_live_view(relid);
    if (view == nullptr || !confirm_candidate(set, *view)) {
      matches.outcome.provisional = true;
      return "the view has just changed";
    }
    matches.outcome.considered = list_append_unique_oid(matches.outcome.considered, relid);
    for (const Oid read : view->definition->relations) {
      matches.outcome.considered = list_append_unique_oid(matches.outcome.considered, read);
    }
    if (const char* reason = why_never_used(*view)) return reason;
    const char* reason = why_settings_differ(*view, list_of(statement));
    if (reason == nullptr && !is_free(relid)) reason = locked_reason;
    if (reason != nullptr) matches.waiting = list_append_unique_oid(matches.waiting, relid);
    return reason;
  };
  if (verdicts != nullptr) verdicts->clear();
  matches.substitutes =
      find_substitutes({statement, index, objection, verdicts, &budget, is_stale});
  // A maintained table is read with its pending changes, which no constraint has checked yet.
  const auto is_unproven = [&](const Substitute& substitute) {
    const auto is_live = [](Oid relid) { return find_live_view(relid) != nullptr; };
    if (std::ranges::none_of(substitute.relied_on, is_live)) return false;
    report(verdicts, substitute, "the match relies on a constraint of a maintained table");
    return true;
  };
  Vector<Substitute>& found = matches.substitutes;
  found.erase(std::remove_if(found.begin(), found.end(), is_unproven), found.end());
  for (const Substitute& substitute : matches.substitutes) {
    for (const Oid relid : substitute.relied_on) {
      matches.outcome.considered = list_append_unique_oid(matches.outcome.considered, relid);
    }
  }
  return matches;
}

Matches find_matches(const Query* statement, Vector<Verdict>* verdicts, Budget& budget) {
  // The matcher holds no lock on what it reads. Its proofs count only if nothing changed meanwhile.
  for (int attempt = 1; attempt <= match_attempts; ++attempt) {
    const Stamp started = current_stamp();
    Matches matches = match_once(statement, verdicts, budget);
    if (!matches.outcome.provisional && current_stamp() == started) {
      matches.stamp = started;
      return matches;
    }
  }
  return {.substitutes = {}, .outcome = {.provisional = true}};
}

bool knows_all_candidates(const List* tables) {
  const CandidateSet& set = candidate_set();
  for (const Oid table : each<Oid>(tables)) {
    if (!set.is_complete_for(table)) return false;
  }
  return true;
}

// The verdicts of explain_rewrite come from a search of its own, which tries every view. This gives
// a reason to those that matched there, and that the statement's real search did not get to plan.
void report_missed(const PlanRequest& request, const Set<Oid>& planned, const char* reason) {
  if (request.verdicts == nullptr) return;
  for (Verdict& verdict : *request.verdicts) {
    if (verdict.matched && !planned.contains(verdict.view)) verdict = {verdict.view, false, reason};
  }
}

bool is_generic(const Query* statement, const PlanRequest& request) {
  return request.parameters == nullptr && any_node(statement, [](Node* node, int) {
           return IsA(node, Param) && cast<Param>(node)->paramkind == PARAM_EXTERN;
         });
}

// Whether WHERE CURRENT OF could find a table's row under a cursor with this plan.
bool is_simple_scan(const Plan* plan) {
  check_stack_depth();
  switch (plan != nullptr ? nodeTag(plan) : T_Invalid) {
    case T_SeqScan:
    case T_IndexScan:
    case T_IndexOnlyScan:
    case T_BitmapHeapScan:
    case T_TidScan:
    case T_TidRangeScan:
    case T_Append:
      return true;
    case T_Result:
    case T_Limit:
      return is_simple_scan(plan->lefttree);
    case T_SubqueryScan:
      return is_simple_scan(reinterpret_cast<const SubqueryScan*>(plan)->subplan);
    default:
      return false;
  }
}

// The transactions that wrote a catalog's rows for a relation, if a snapshot may yet miss them.
List* add_recent_writers(List* xids, Oid catalog, Oid index, AttrNumber column, Oid relid) {
  for (HeapTuple row : rows_with(catalog, index, column, relid)) {
    const TransactionId writer = HeapTupleHeaderGetXmin(row->t_data);
    if (!TransactionIdPrecedes(writer, TransactionXmin))
      xids = list_append_unique_oid(xids, writer);
  }
  return xids;
}

List* proof_xids_of(const Substitute& substitute) {
  List* xids = NIL;
  for (const Oid relid : substitute.relied_on) {
    xids = add_recent_writers(xids, ConstraintRelationId, ConstraintRelidTypidNameIndexId,
                              Anum_pg_constraint_conrelid, relid);
    xids = add_recent_writers(xids, IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid,
                              relid);
    xids = add_recent_writers(xids, AttributeRelationId, AttributeRelidNumIndexId,
                              Anum_pg_attribute_attrelid, relid);
  }
  return xids;
}

// Triggers fire on the partitions, and a write may lock a partition alone.
List* with_partitions(const Vector<Oid>& relations) {
  List* tables = NIL;
  for (const Oid relid : relations) {
    tables = list_concat_unique_oid(tables, find_all_inheritors(relid, NoLock, nullptr));
  }
  return tables;
}

bool writes_any(const PlannedStmt* plan, const List* tables) {
  for (const RangeTblEntry* entry : each<RangeTblEntry>(plan->rtable)) {
    if (entry->rtekind == RTE_RELATION && entry->rellockmode == RowExclusiveLock &&
        list_member_oid(tables, entry->relid)) {
      return true;
    }
  }
  return false;
}

// Plans a substitute. The result has no plan if a lock that it needs was busy.
Alternative* plan_alternative(const Substitute& substitute, const PlannedStmt* written,
                              const PlanRequest& request) {
  auto* alternative = create<Alternative>();
  alternative->query = substitute.query;
  for (const Oid view : substitute.views) {
    alternative->views = lappend_oid(alternative->views, view);
    alternative->locks = list_concat(alternative->locks, locks_for(view));
  }
  seal(alternative->query);
  List* tables = NIL;
  for_each_entry(alternative->query, [&](RangeTblEntry* entry) {
    if (entry->rtekind == RTE_RELATION) tables = lappend_oid(tables, entry->relid);
  });
  if (!try_lock(alternative->locks) || !try_lock(tables)) return alternative;

  alternative->plan = plan_stand_in(copy(alternative->query), written, request);
  alternative->cost = cost_of(alternative->plan->planTree, request.cursor_options);
  alternative->locks = list_concat_unique_oid(
      alternative->locks,
      list_difference_oid(relations_of(alternative->plan), relations_of(written)));
  alternative->key_checked = with_partitions(substitute.key_checked);
  alternative->constrained = with_partitions(substitute.relied_on);
  alternative->proof_xids = proof_xids_of(substitute);
  alternative->functions = restricted_functions(alternative->query);
  return alternative;
}

const char* why_not_worth(const Alternative& alternative, const Routes& routes,
                          const PlannedStmt* written) {
  if (writes_any(written, alternative.key_checked)) {
    return "the match relies on a foreign key of a table that the statement writes";
  }
  if (settings::rewrite() != settings::Rewrite::force && alternative.cost >= routes.written_cost) {
    return psprintf("the sources are cheaper: cost %.2f against %.2f", routes.written_cost,
                    alternative.cost);
  }
  return nullptr;
}

// Plans substitutes, the most promising first, for as long as a budget lasts.
class AlternativePlanner {
 public:
  AlternativePlanner(Routes& routes, const WrittenPlan& written, const PlanRequest& request)
      : routes_(routes), written_(written), request_(request) {}

  void plan(const Matches& matches, Budget& budget) {
    routes_.watched = list_concat_unique_oid(routes_.watched, matches.outcome.considered);
    routes_.waiting = list_concat_unique_oid(routes_.waiting, matches.waiting);
    bool is_served = false;  // a substitute has had its chance, and the others could only be better
    for (const Substitute& substitute : matches.substitutes) {
      if (list_member(planned_, substitute.query)) continue;
      const int64 expected = planning_steps_of(substitute.query, routes_.statement, written_);
      if (budget.spent + expected > (is_served ? budget.spare : budget.total)) {
        budget.has_ended_search = true;
        continue;
      }
      planned_ = lappend(planned_, copy(substitute.query));
      views_.insert(substitute.views.begin(), substitute.views.end());
      budget.spent += alternative_steps + count_planning([&] { add(substitute); });
      is_served = is_served || &substitute == &matches.substitutes.back() ||
                  std::ranges::none_of(substitute.views, is_stale);
    }
  }

  const Set<Oid>& views() const { return views_; }

 private:
  void add(const Substitute& substitute) {
    Alternative* alternative = nullptr;
    const auto plan = [&] { alternative = plan_alternative(substitute, written_.plan, request_); };
    if (const ErrorData* error = attempt([&] { releasing_locks(plan); })) {
      ereport(LOG, errmsg("livemv could not plan a rewritten query: %s", error->message));
      report(request_.verdicts, substitute, psprintf("planning failed: %s", error->message));
    } else if (alternative->plan == nullptr) {
      routes_.waiting = list_concat_unique_oid(routes_.waiting, alternative->views);
      report(request_.verdicts, substitute, locked_reason);
    } else if (const char* reason = why_not_worth(*alternative, routes_, written_.plan)) {
      report(request_.verdicts, substitute, reason);
    } else {
      alternative->functions =
          list_concat_unique_oid(alternative->functions, restricted_functions(routes_.statement));
      routes_.alternatives = lappend(routes_.alternatives, alternative);
      routes_.watched = list_concat_unique_oid(routes_.watched, relations_of(alternative->plan));
      if (const auto key = key_of_rollback()) routes_.watched = lappend_oid(routes_.watched, *key);
    }
  }

  Routes& routes_;
  const WrittenPlan& written_;
  const PlanRequest& request_;
  List* planned_ = NIL;  // the queries, as the matcher gave them
  Set<Oid> views_;       // that those read
};

bool saves_half(const Routes& routes) {
  for (const Alternative* alternative : each<Alternative>(routes.alternatives)) {
    if (alternative->cost <= routes.written_cost / 2) return true;
  }
  return false;
}

void sort_by_cost(List* alternatives) {
  list_sort(alternatives, [](const ListCell* a, const ListCell* b) {
    const Cost left = static_cast<Alternative*>(lfirst(a))->cost;
    const Cost right = static_cast<Alternative*>(lfirst(b))->cost;
    return static_cast<int>(left > right) - static_cast<int>(left < right);
  });
}

}  // namespace

planner_hook_type next_planner = standard_planner;

PlannedStmt* plan_stand_in(Query* query, const PlannedStmt* written, const PlanRequest& request) {
  query->queryId = 0;  // or pg_stat_statements would count another planning
  PlannedStmt* plan =
      plan_verbatim(query, request.text, request.cursor_options, request.parameters);
  plan->queryId = written->queryId;
  plan->canSetTag = written->canSetTag;
  plan->stmt_location = written->stmt_location;
  plan->stmt_len = written->stmt_len;
  return plan;
}

bool is_worth_searching(const Query* statement, const List* tables, const PlanRequest& request) {
  if (tables == NIL) return false;
  if (request.verdicts != nullptr || !knows_all_candidates(tables)) return true;
  const ViewIndex* index = index_of(candidate_set());
  return index == nullptr || may_have_substitutes(statement, *index);
}

SearchOutcome add_alternatives(Routes& routes, const PlannedStmt* written,
                               const PlanRequest& request) {
  if (names_citus_table(routes.statement)) return {};
  const WrittenPlan estimate{written, routes.written_cost, routes.planning_steps,
                             is_generic(routes.statement, request)};
  const auto bound = [&] { return bind_parameters(routes.statement, request.parameters); };
  if (request.verdicts != nullptr) {
    Budget largest = Budget::largest();
    find_matches(bound(), request.verdicts, largest);
  }
  if ((request.cursor_options & CURSOR_OPT_FAST_PLAN) != 0 && is_simple_scan(written->planTree)) {
    report_missed(request, {}, "the cursor may be used in WHERE CURRENT OF");
    return {};
  }
  std::optional<Budget> budget = budget_for(estimate);
  if (!budget) {
    report_missed(request, {},
                  "the sources are cheaper than a search: the query has no planning budget");
    return {};
  }

  const Query* statement = bound();
  Matches matches = find_matches(statement, nullptr, *budget);
  routes.stamp = matches.stamp;
  AlternativePlanner planner(routes, estimate, request);
  planner.plan(matches, *budget);
  if (budget->has_ended_search && !planner.views().empty() && !saves_half(routes)) {
    budget = budget_for_second_search(estimate, *budget);
    const Matches more = find_matches(statement, nullptr, *budget);
    planner.plan(more, *budget);
    matches.outcome.considered =
        list_concat_unique_oid(matches.outcome.considered, more.outcome.considered);
  }
  sort_by_cost(routes.alternatives);

  if (matches.outcome.provisional || routes.waiting != NIL) {
    report_missed(request, planner.views(), "it matches, but a view was locked or being changed");
  } else if (budget->has_ended_search) {
    report_missed(request, planner.views(), psprintf("it matches, but %s", out_of_budget));
  } else if (routes.alternatives == NIL) {
    report_missed(request, planner.views(), "it matches, but the sources are likely to be cheaper");
  }
  matches.outcome.provisional |= !knows_all_candidates(tables_with_candidates(statement));
  return matches.outcome;
}

}  // namespace livemv
