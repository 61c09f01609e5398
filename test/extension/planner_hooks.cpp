// The path hooks rely on what the planner hook has set up. Where a real extension would follow a
// null pointer, these abort, so that no subtransaction can hide the fault.
#include <utility>

extern "C" {
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init();  // NOLINT(bugprone-reserved-identifier)
PG_FUNCTION_INFO_V1(plans_seen);
}

namespace {

planner_hook_type next_planner = nullptr;
set_rel_pathlist_hook_type next_paths = nullptr;
create_upper_paths_hook_type next_upper_paths = nullptr;

bool is_planning = false;
int64 plans = 0;

PlannedStmt* on_plan(Query* query, const char* text, int options, ParamListInfo parameters) {
  const bool outer = std::exchange(is_planning, true);
  PlannedStmt* volatile plan = nullptr;
  ++plans;
  PG_TRY();
  { plan = (next_planner ? next_planner : standard_planner)(query, text, options, parameters); }
  PG_FINALLY();
  { is_planning = outer; }
  PG_END_TRY();
  return plan;
}

void require_planner_hook() {
  if (!is_planning) elog(PANIC, "a query was planned without the planner hook");
}

void on_paths(PlannerInfo* root, RelOptInfo* relation, Index index, RangeTblEntry* entry) {
  require_planner_hook();
  if (next_paths != nullptr) next_paths(root, relation, index, entry);
}

void on_upper_paths(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input,
                    RelOptInfo* output, void* extra) {
  require_planner_hook();
  if (next_upper_paths != nullptr) next_upper_paths(root, stage, input, output, extra);
}

}  // namespace

void _PG_init() {  // NOLINT(bugprone-reserved-identifier)
  if (!process_shared_preload_libraries_in_progress) return;
  next_planner = std::exchange(planner_hook, on_plan);
  next_paths = std::exchange(set_rel_pathlist_hook, on_paths);
  next_upper_paths = std::exchange(create_upper_paths_hook, on_upper_paths);
}

// How many queries have passed the planner hook in this process.
Datum plans_seen(FunctionCallInfo /*fcinfo*/) { PG_RETURN_INT64(plans); }
