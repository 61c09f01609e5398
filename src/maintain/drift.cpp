// A function's query is seen as its executor starts, which a cached plan does not skip. A parallel
// worker inherits the watch in its security context, and reports by an error of its own.
#include "maintain/drift.hpp"

#include "analysis/definition/effects.hpp"
#include "pg/clock_words.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

constexpr int drift_error = ERRCODE_E_R_E_READING_SQL_DATA_NOT_PERMITTED;
constexpr const char* table_reason = "a function in its definition reads a table";
constexpr const char* clock_reason = "it takes a time from text such as 'now'";

const char* noticed = nullptr;

bool is_watched() { return has_context_flag(in_drift_watch); }

bool is_workers_part(const QueryDesc* query) { return query->dest->mydest == DestTupleQueue; }

// A stage's plan reads side relations, and a refresh's fills the view.
bool is_own_plan(const QueryDesc* query, int flags) {
  return (flags & EXEC_FLAG_WITH_NO_DATA) != 0 || query->dest->mydest == DestTransientRel;
}

bool reads_table(const PlannedStmt* plan) {
  const bool only_adds = plan->commandType == CMD_INSERT && !plan->hasReturning;
  int index = 0;
  for (const RangeTblEntry* entry : each<RangeTblEntry>(plan->rtable)) {
    const bool is_target = list_member_int(plan->resultRelations, ++index);
    if (entry->rtekind == RTE_RELATION && !(only_adds && is_target)) return true;
  }
  return false;
}

void start_watch() {
  noticed = nullptr;
  trap_clock_words();
}

void end_watch() {
  if (!release_clock_words()) return;
  noticed = clock_reason;
  ResetPlanCache();  // a function that caught the error may have been folded into a plan
}

void refuse_if_noticed() {
  if (noticed == nullptr) return;
  ereport(ERROR, errcode(noticed == clock_reason ? ERRCODE_INVALID_DATETIME_FORMAT : drift_error),
          errmsg_internal("%s", noticed));
}

}  // namespace

bool may_drift(const LiveView& view) {
  const Definition& definition = *view.definition;
  if (view.problem != nullptr || definition.unstable != nullptr) return false;
  return definition.calls_user_code || find_effects(as_node(definition.query)).parses_times;
}

void refusing_drift(FunctionRef<void()> work) {
  if (is_watched()) return work();
  start_watch();
  with_cleanup([&] { with_identity(GetUserId(), security_context() | in_drift_watch, work); },
               [] { end_watch(); });
  refuse_if_noticed();
}

const char* drift_in(FunctionRef<void()> work) {
  noticed = nullptr;
  ErrorData* error = attempt(work);
  if (error == nullptr) return nullptr;
  if (noticed != nullptr) return noticed;
  // A parallel worker's error is all that is known of it. If the text is simply no time, the
  // caller's next try fails too.
  if (error->sqlerrcode == ERRCODE_INVALID_DATETIME_FORMAT) return clock_reason;
  if (error->sqlerrcode != drift_error) ReThrowError(error);
  return table_reason;
}

void watch_execution(const QueryDesc* query, int flags) {
  if (is_watched() && is_workers_part(query)) {
    start_watch();
  } else if (is_watched() && !is_own_plan(query, flags) && reads_table(query->plannedstmt)) {
    noticed = table_reason;
  }
}

void end_watched_execution(QueryDesc* query, ExecutorEnd_hook_type end) {
  const bool ends_watch = is_watched() && IsParallelWorker() && is_workers_part(query);
  end(query);
  if (!ends_watch) return;
  end_watch();
  refuse_if_noticed();
}

}  // namespace livemv
