// Loads the library, and installs every hook. The server has one function of ours for each, which
// calls the steps in the order that is written here, and the hook that was there before.
#include "advise/source_index.hpp"
#include "capture/inline_capture.hpp"
#include "capture/journal_memo.hpp"
#include "capture/listing.hpp"
#include "capture/own_changes.hpp"
#include "capture/writes_under_way.hpp"
#include "catalog/config_table.hpp"
#include "catalog/progress.hpp"
#include "catalog/settings.hpp"
#include "catalog/statistics.hpp"
#include "catalog/wake.hpp"
#include "commands/option_syntax.hpp"
#include "commands/refresh.hpp"
#include "commands/suspended_ddl.hpp"
#include "ddl/ddl_events.hpp"
#include "ddl/follow.hpp"
#include "ddl/partitions.hpp"
#include "ddl/replayed_indexes.hpp"
#include "ddl/table_load.hpp"
#include "ddl/unseen_writes.hpp"
#include "locking/drop_locks.hpp"
#include "maintain/drift.hpp"
#include "maintain/foreign_guard.hpp"
#include "maintain/maintain.hpp"
#include "pg/catalog_version.hpp"
#include "pg/clock_words.hpp"
#include "pg/code_guard.hpp"
#include "pg/heap_swaps.hpp"
#include "pg/lock_budget.hpp"
#include "pg/planner.hpp"
#include "pg/scoped.hpp"
#include "pg/watch.hpp"
#include "rewrite/gate/conditions.hpp"
#include "rewrite/gate/gate.hpp"
#include "rewrite/gate/locked_tables.hpp"
#include "rewrite/gate/table_copy.hpp"
#include "rewrite/plan/budget.hpp"
#include "rewrite/plan/planning.hpp"
#include "rewrite/plan/shard_mode.hpp"
#include "shards/commands.hpp"
#include "worker/worker.hpp"

namespace livemv {
namespace {

ProcessUtility_hook_type next_utility = standard_ProcessUtility;
ExecutorStart_hook_type next_start = standard_ExecutorStart;
ExecutorEnd_hook_type next_end = standard_ExecutorEnd;
ExecutorCheckPerms_hook_type next_rights_check = nullptr;
get_relation_info_hook_type next_relation_info = nullptr;
set_join_pathlist_hook_type next_join_paths = nullptr;
object_access_hook_type next_object_access = nullptr;
needs_fmgr_hook_type next_function_lookup = nullptr;
fmgr_hook_type next_function_call = nullptr;

PlannedStmt* on_plan(Query* query, const char* text, int cursor_options, ParamListInfo parameters) {
  const bool is_verbatim = take_verbatim_mark(cursor_options);
  const PlanRequest request{text, cursor_options, parameters};
  Query* key_check = is_verbatim ? nullptr : copy_if_key_check(query);
  PlannedStmt* plan = nullptr;
  const auto make_plan = [&] {
    plan = is_verbatim ? plan_without_routes(query, request) : plan_statement(query, request);
  };
  with_shard_mode(query, [&] { guard_planning(query, is_verbatim, make_plan); });
  if (key_check != nullptr) keep_key_check(plan, key_check);
  return plan;
}

// Starts the plan that the gate has chosen.
void start_plan(QueryDesc* query, int flags) {
  watch_execution(query, flags);
  next_start(query, flags);
  capture_inline(query);
  note_executor(query);
}

void on_start(QueryDesc* query, int flags) {
  notice_unseen_writes();
  fold_locked_tables(query, flags);
  if (query->plannedstmt->subplans == NIL) {
    start_plan(query, flags);
  } else {
    start_through_gate(query, flags, start_plan);
  }
  if ((flags & EXEC_FLAG_EXPLAIN_ONLY) == 0) follow_targets(query);
}

void on_end(QueryDesc* query) {
  forget_executor(query);
  end_watched_execution(query, next_end);
}

// Runs any command, and takes the extra steps that rewriting needs around those that run queries or
// change the names of sources.
void run_beside_rewrites(PlannedStmt* plan, NextUtility next) {
  const Node* statement = plan->utilityStmt;
  const auto command = [&] { next(plan); };
  switch (nodeTag(statement)) {
    // ALTER TABLE validates a foreign key by a query, when the catalog already calls it valid.
    case T_AlterTableStmt:
      return without_matching(command);
    // EXPLAIN runs a CREATE MATERIALIZED VIEW outside a restricted operation.
    case T_ExplainStmt:
      return view_creation_in(statement) != nullptr ? without_matching(command) : command();
    case T_RenameStmt:
    case T_AlterObjectSchemaStmt:
    case T_DropStmt:
    case T_DropOwnedStmt:
      return following_sources(command);
    case T_CopyStmt:
      return run_copy(with_inline_capture(plan), next);
    case T_TransactionStmt:
      if (cast<TransactionStmt>(statement)->kind == TRANS_STMT_COMMIT_PREPARED)
        announce_commit_of_prepared();
      return command();
    default:
      return command();
  }
}

// Each step runs the next, or takes the command over. Read them from the bottom up.
void on_utility(PlannedStmt* command, const char* text, bool is_read_only,
                ProcessUtilityContext context, ParamListInfo parameters,
                QueryEnvironment* environment, DestReceiver* receiver,
                QueryCompletion* completion) {
  const auto server = [&](PlannedStmt* plan) {
    next_utility(plan, text, is_read_only, context, parameters, environment, receiver, completion);
  };
  const auto partitions = [&](PlannedStmt* plan) { run_detaching(plan, context, server); };
  const auto indexes = [&](PlannedStmt* plan) { run_replayed_index(plan, partitions); };
  const auto loads = [&](PlannedStmt* plan) { run_table_load(plan, indexes); };
  const auto rewrites = [&](PlannedStmt* plan) { run_beside_rewrites(plan, loads); };
  const auto refreshes = [&](PlannedStmt* plan) {
    run_refresh_command(plan, rewrites, completion);
  };
  const auto suspensions = [&](PlannedStmt* plan) { run_beside_suspensions(plan, refreshes); };
  const auto options = [&](PlannedStmt* plan) {
    lock_before_command(plan->utilityStmt);
    run_with_our_options(plan, suspensions, completion);
  };
  const auto writes = [&](PlannedStmt* plan) { run_watching_writes(plan, options); };
  const auto shards = [&](PlannedStmt* plan) { run_beside_shards(plan, context, writes); };
  run_beside_workers(command, shards);
}

// The other parameters depend on the server's version.
template <class... Rest>
bool on_rights_check(List* range_table, Rest... rest) {
  refuse_foreign_entries(range_table);
  guard_reads(range_table);
  return next_rights_check == nullptr || next_rights_check(range_table, rest...);
}

void on_relation_info(PlannerInfo* planner, Oid relid, bool is_parent, RelOptInfo* relation) {
  count_planned_locks(relid, relation);
  count_planned_relation();
  refuse_if_foreign(relid);
  guard_indexes(relid, relation);
  if (next_relation_info != nullptr) next_relation_info(planner, relid, is_parent, relation);
  advise::add_imagined_index(planner, relid, is_parent, relation);
}

void on_join_paths(PlannerInfo* planner, RelOptInfo* join, RelOptInfo* outer, RelOptInfo* inner,
                   JoinType type, JoinPathExtraData* extra) {
  count_planned_join();
  if (next_join_paths != nullptr) next_join_paths(planner, join, outer, inner, type, extra);
}

void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* extra) {
  if (access == OAT_TRUNCATE) refuse_if_foreign(object);
  if (next_object_access != nullptr) next_object_access(access, catalog, object, column, extra);
  note_object_access(access, catalog, object, column, extra);
  if (access == OAT_DROP && catalog == RelationRelationId) remember_if_options_index(object);
}

bool on_function_lookup(Oid function) {
  return (next_function_lookup != nullptr && next_function_lookup(function)) ||
         must_stay_a_call(function) || is_guarded_function(function);
}

void on_function_call(FmgrHookEventType event, FmgrInfo* function, Datum* state) {
  if (next_function_call != nullptr) next_function_call(event, function, state);
  keep_clock_trap(event);
  guard_call(event, function);
}

void on_transaction_event(XactEvent event, void* /*argument*/) {
  if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
    // The views that are outdated must be known before the others are folded.
    CommandCounterIncrement();
    notice_unseen_writes();
    follow_ddl();
    settle_transaction(event);
  } else {
    announce_own_catalog_changes(event);
    restart_reconfigured_workers(event);
    forget_own_changes();
    end_transaction_keys(event);
    forget_all_executors();
    send_wakeup(event);
  }
}

void on_savepoint_event(SubXactEvent event, SubTransactionId id, SubTransactionId /*parent*/,
                        void* /*argument*/) {
  if (event == SUBXACT_EVENT_ABORT_SUB) {
    roll_back_heap_swaps(id);
    roll_back_ddl_events(id);
    roll_back_keys(id);
    forget_executors_since(id);
  }
  follow_savepoint(event, id);
}

template <class Hook>
void chain(Hook& hook, Hook& next, std::type_identity_t<Hook> ours) {
  if (hook != nullptr) next = hook;
  hook = ours;
}

void install_hooks() {
  chain(planner_hook, next_planner, on_plan);
  chain(ExecutorStart_hook, next_start, on_start);
  chain(ExecutorEnd_hook, next_end, on_end);
  chain(ProcessUtility_hook, next_utility, on_utility);
  chain(ExecutorCheckPerms_hook, next_rights_check, on_rights_check);
  chain(get_relation_info_hook, next_relation_info, on_relation_info);
  chain(set_join_pathlist_hook, next_join_paths, on_join_paths);
  chain(object_access_hook, next_object_access, on_object_access);
  chain(needs_fmgr_hook, next_function_lookup, on_function_lookup);
  chain(fmgr_hook, next_function_call, on_function_call);
  RegisterXactCallback(on_transaction_event, nullptr);
  RegisterSubXactCallback(on_savepoint_event, nullptr);
  watch_heap_swaps();
  register_routes();
  register_sink_scan();
  if (!process_shared_preload_libraries_in_progress) return;

  // Each of these asks for a SharedStruct, which chains the two hooks on shared memory for itself.
  install_statistics();
  install_progress();
  install_wakeups();
  install_journal_memo();
  install_catalog_version();
  install_listings();
  install_worker();
}

}  // namespace
}  // namespace livemv

extern "C" {
PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init();  // NOLINT(bugprone-reserved-identifier)
}

void _PG_init() {  // NOLINT(bugprone-reserved-identifier)
  livemv::settings::define();
  livemv::install_hooks();
  MarkGUCPrefixReserved("livemv");
}
