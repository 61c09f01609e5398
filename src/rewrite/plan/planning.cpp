// Plans a statement. Every statement comes through here, so it first surveys the range tables, and
// one that reads no live view and no candidate's source goes straight to the planner.
//
// Any other is planned as written, which sets its budget, and is then matched. Its alternatives are
// planned too, and attached to that plan as routes. The gate chooses among them at each execution,
// when freshness is known.
#include "rewrite/plan/planning.hpp"

#include "analysis/definition/other_extensions.hpp"
#include "catalog/candidates.hpp"
#include "catalog/options_index.hpp"
#include "pg/planner.hpp"
#include "pg/scoped.hpp"
#include "pg/seal.hpp"
#include "rewrite/gate/conditions.hpp"
#include "rewrite/plan/budget.hpp"
#include "rewrite/plan/statement.hpp"

namespace livemv {
namespace {

// What a statement's range tables hold that concerns us.
struct Survey {
  void add(const RangeTblEntry* entry) {
    if (entry->rtekind != RTE_RELATION) {
      has_function = has_function || may_be_inlined(entry);
      return;
    }
    // No view stands in for rows that are written or locked, and core refuses to do either to one.
    if (entry->rellockmode != AccessShareLock) return;
    if (can_be_live(entry->relkind) && find_live_view(entry->relid) != nullptr) {
      named = list_append_unique_oid(named, entry->relid);
    }
    if (matching && entry->relkind != RELKIND_VIEW && may_have_candidates(entry->relid)) {
      sources = list_append_unique_oid(sources, entry->relid);
    }
  }

  bool matching = why_not_matching() == nullptr;
  List* named = NIL;
  List* sources = NIL;  // the tables that may have candidates
  bool has_function = false;
};

// explain_rewrite calls us directly, not through the planner hook, so it must run all the hooks
// itself.
PlannedStmt* plan_as_written(Query* query, const PlanRequest& request) {
  const planner_hook_type plan = request.verdicts != nullptr ? plan_verbatim : next_planner;
  return plan(query, request.text, request.cursor_options, request.parameters);
}

struct Planned {
  PlannedStmt* plan = nullptr;
  int64 steps = 0;
};

Planned plan_and_count(Query* query, const PlanRequest& request) {
  Planned planned;
  planned.steps = count_planning([&] { planned.plan = plan_as_written(query, request); });
  return planned;
}

void add_routes(const Planned& written, Query* statement, List* named, bool searches,
                const PlanRequest& request) {
  PlannedStmt* plan = written.plan;
  if (is_distributed(plan->planTree)) return;
  Routes* routes =
      make_routes(statement, plan, request.cursor_options, request.parameters != nullptr);
  routes->named = named;
  routes->planning_steps = written.steps;
  if (searches) {
    const SearchOutcome outcome = add_alternatives(*routes, plan, request);
    plan->relationOids = list_concat_unique_oid(plan->relationOids, outcome.considered);
    plan->transientPlan |= outcome.provisional && TransactionIdIsNormal(TransactionXmin);
  }
  if (routes->named == NIL && routes->alternatives == NIL && routes->waiting == NIL) return;

  for (const Alternative* alternative : each<Alternative>(routes->alternatives)) {
    copy_dependencies(plan, alternative->plan);
    plan->transientPlan |= alternative->plan->transientPlan;
    plan->dependsOnRole |= alternative->plan->dependsOnRole;
  }
  // The plan cache chooses between a generic plan and custom ones by the top node's total_cost,
  // which should be the cost of the plan that is likely to run. Nothing else can tell it so:
  // cached_plan_cost() is static, has no hook, and the planner is not told which cache entry it
  // works for. The cache reads the figure once, and pass_gate then restores `written_total`.
  if (routes->alternatives != NIL) {
    plan->planTree->total_cost =
        nth<Alternative>(routes->alternatives, 0)->plan->planTree->total_cost;
  }
  attach_routes(plan, routes);
}

// Only the finished plan shows what the bodies of inlined functions read.
PlannedStmt* plan_with_functions(Query* query, const PlanRequest& request) {
  Query* statement = copy(query);
  const Planned written = plan_and_count(query, request);
  Survey survey;
  for (const RangeTblEntry* entry : each<RangeTblEntry>(written.plan->rtable)) survey.add(entry);
  if (survey.named == NIL && survey.sources == NIL) return written.plan;

  inline_functions(statement, request.parameters);
  const bool searches = is_worth_searching(statement, survey.sources, request);
  add_routes(written, statement, survey.named, searches, request);
  return written.plan;
}

bool keeps_calls = false;

int count_live_views(const Query* query) {
  int count = 0;
  for_each_entry(query, [&](const RangeTblEntry* entry) {
    if (entry->rtekind == RTE_RELATION && find_live_view(entry->relid) != nullptr) ++count;
  });
  return count;
}

bool inlines_live_view(const Query* query, const PlanRequest& request) {
  bool has_function = false;
  for_each_entry(query, [&](const RangeTblEntry* entry) { has_function |= may_be_inlined(entry); });
  if (!has_function) return false;
  Query* inlined = copy(query);
  inline_functions(inlined, request.parameters);
  return count_live_views(inlined) > count_live_views(query);
}

}  // namespace

PlannedStmt* plan_without_routes(Query* query, const PlanRequest& request) {
  // The advisor gets here, and so may a fold whose source has just been distributed.
  if (is_sealed(query)) refuse_citus_tables(query);
  PlannedStmt* plan = nullptr;
  with_value(keeps_calls, keeps_calls || inlines_live_view(query, request),
             [&] { plan = plan_as_written(query, request); });
  return plan;
}

PlannedStmt* plan_statement(Query* query, const PlanRequest& request) {
  // A transaction that already holds its locks would not otherwise hear of a change to the set.
  AcceptInvalidationMessages();
  Survey survey;
  for_each_entry(query, [&](RangeTblEntry* entry) { survey.add(entry); });
  if (survey.has_function) return plan_with_functions(query, request);
  const bool searches = is_worth_searching(query, survey.sources, request);
  if (survey.named == NIL && !searches) return plan_as_written(query, request);

  Query* statement = copy(query);  // the planner scribbles on its input
  const Planned written = plan_and_count(query, request);
  add_routes(written, statement, survey.named, searches, request);
  return written.plan;
}

bool must_stay_a_call(Oid function) { return keeps_calls && get_func_retset(function); }

}  // namespace livemv
