// Matching takes no lock, so find_matches starts again if the catalogs changed while it ran.
//
// Each substitute is then planned in a subtransaction, under locks that are taken without waiting
// and released at once. One that is busy, fails to plan or costs more than the sources is left out.
// The others record what the gate must check before it runs them: see Alternative in routes.hpp.
#include "rewrite/plan/alternatives.hpp"

#include "analysis/definition/other_extensions.hpp"
#include "catalog/settings.hpp"
#include "pg/catalogs.hpp"
#include "pg/errors.hpp"
#include "pg/planner.hpp"
#include "pg/seal.hpp"
#include "rewrite/gate/conditions.hpp"
#include "rewrite/plan/statement.hpp"
#include "rewrite/plan/view_index.hpp"

namespace livemv {
namespace {

constexpr int match_attempts = 3;

void report(const PlanRequest& request, const Substitute& substitute, const char* reason) {
  if (request.verdicts == nullptr) return;
  for (const Oid view : substitute.views) request.verdicts->push_back({view, false, reason});
}

bool is_free(Oid view) {
  const List* locks = locks_for(view);
  if (!try_lock(locks)) return false;
  unlock(locks);
  return true;
}

Matches match_once(const Query* statement, const PlanRequest& request) {
  Matches matches;
  const CandidateSet& set = candidate_set();
  const ViewIndex* index = set.members.empty() ? nullptr : index_of(set);
  if (index == nullptr) {
    matches.provisional = set.provisional || !set.members.empty();
    return matches;
  }
  const auto objection = [&](Oid relid) -> const char* {
    const LiveView* view = find_live_view(relid);
    if (view == nullptr || !confirm_candidate(set, *view)) {
      matches.provisional = true;
      return "the view has just changed";
    }
    matches.considered = list_append_unique_oid(matches.considered, relid);
    for (const Oid read : view->definition->relations) {
      matches.considered = list_append_unique_oid(matches.considered, read);
    }
    if (const char* reason = why_never_used(*view)) return reason;
    const char* reason = why_settings_differ(*view);
    if (reason == nullptr && !is_free(relid)) reason = locked_reason;
    if (reason != nullptr) matches.waiting = list_append_unique_oid(matches.waiting, relid);
    return reason;
  };
  if (request.verdicts != nullptr) request.verdicts->clear();
  matches.substitutes = find_substitutes({statement, index, objection, request.verdicts});
  // A maintained table is read with its pending changes, which no constraint has checked yet.
  const auto is_unproven = [&](const Substitute& substitute) {
    const auto is_live = [](Oid relid) { return find_live_view(relid) != nullptr; };
    if (std::ranges::none_of(substitute.relied_on, is_live)) return false;
    report(request, substitute, "the match relies on a constraint of a maintained table");
    return true;
  };
  Vector<Substitute>& found = matches.substitutes;
  found.erase(std::remove_if(found.begin(), found.end(), is_unproven), found.end());
  for (const Substitute& substitute : matches.substitutes) {
    for (const Oid relid : substitute.relied_on) {
      matches.considered = list_append_unique_oid(matches.considered, relid);
    }
  }
  return matches;
}

// What the planner minimizes: a cursor is expected to be read only in part.
Cost cost_of(const Plan* plan, int cursor_options) {
  const bool in_part = (cursor_options & CURSOR_OPT_FAST_PLAN) != 0;
  const double fraction = in_part ? cursor_tuple_fraction : 1.0;
  return plan->startup_cost + (fraction * (plan->total_cost - plan->startup_cost));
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

}  // namespace

planner_hook_type next_planner = standard_planner;

Matches find_matches(const Query* statement, const PlanRequest& request) {
  if (names_citus_table(statement)) return {};
  const Query* bound = bind_parameters(statement, request.parameters);
  // The matcher holds no lock on what it reads. Its proofs count only if nothing changed meanwhile.
  for (int attempt = 1;; ++attempt) {
    const Stamp started = current_stamp();
    Matches matches = match_once(bound, request);
    if (!matches.provisional && current_stamp() == started) {
      matches.stamp = started;
      return matches;
    }
    if (attempt == match_attempts) return {.substitutes = {}, .provisional = true};
  }
}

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

void plan_alternatives(Routes& routes, const Matches& matches, const PlannedStmt* written,
                       const PlanRequest& request) {
  routes.written_cost = cost_of(written->planTree, request.cursor_options);
  routes.written_total = written->planTree->total_cost;
  routes.watched = list_copy(matches.considered);
  routes.stamp = matches.stamp;
  if ((request.cursor_options & CURSOR_OPT_FAST_PLAN) != 0 && is_simple_scan(written->planTree)) {
    for (const Substitute& substitute : matches.substitutes) {
      report(request, substitute, "the cursor may be used in WHERE CURRENT OF");
    }
    return;
  }
  routes.waiting = matches.waiting;
  if (matches.substitutes.empty()) return;

  const List* functions = restricted_functions(routes.statement);
  for (const Substitute& substitute : matches.substitutes) {
    Alternative* alternative = nullptr;
    const auto plan = [&] { alternative = plan_alternative(substitute, written, request); };
    if (const ErrorData* error = attempt([&] { releasing_locks(plan); })) {
      ereport(LOG, errmsg("livemv could not plan a rewritten query: %s", error->message));
      report(request, substitute, psprintf("planning failed: %s", error->message));
    } else if (alternative->plan == nullptr) {
      routes.waiting = list_concat_unique_oid(routes.waiting, alternative->views);
      report(request, substitute, locked_reason);
    } else if (const char* reason = why_not_worth(*alternative, routes, written)) {
      report(request, substitute, reason);
    } else {
      alternative->functions = list_concat_unique_oid(alternative->functions, functions);
      routes.alternatives = lappend(routes.alternatives, alternative);
      routes.watched = list_concat_unique_oid(routes.watched, relations_of(alternative->plan));
      if (const auto key = key_of_rollback()) routes.watched = lappend_oid(routes.watched, *key);
    }
  }
  list_sort(routes.alternatives, [](const ListCell* a, const ListCell* b) {
    const Cost left = static_cast<Alternative*>(lfirst(a))->cost;
    const Cost right = static_cast<Alternative*>(lfirst(b))->cost;
    return static_cast<int>(left > right) - static_cast<int>(left < right);
  });
}

}  // namespace livemv
