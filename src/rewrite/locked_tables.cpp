// Say `balances` is kept from `accounts`, and has a foreign key to it. DELETE FROM accounts checks
// that key long before the commit's fold would take the account's balance away. The check is tried
// on the stored rows, finds the balance, and so has the table folded before it runs for real.
#include "rewrite/locked_tables.hpp"

#include "capture/freshness.hpp"
#include "catalog/settings.hpp"
#include "maintain/maintain.hpp"
#include "maintain/table_write.hpp"
#include "pg/nodes.hpp"
#include "pg/rights.hpp"
#include "pg/run_query.hpp"
#include "rewrite/fence.hpp"

namespace livemv {
namespace {

// Runs the plan below the node that locks or writes.
bool finds_a_row(const QueryDesc* query) {
  PlannedStmt scan = *query->plannedstmt;
  scan.commandType = CMD_SELECT;
  scan.planTree = scan.planTree->lefttree;
  scan.rowMarks = scan.resultRelations = NIL;
  QueryDesc* trial = CreateQueryDesc(&scan, query->sourceText, query->snapshot, InvalidSnapshot,
                                     None_Receiver, query->params, query->queryEnv, 0);
  standard_ExecutorStart(trial, 0);
  run_to_end(trial);
  const bool found = trial->estate->es_processed > 0;
  standard_ExecutorFinish(trial);
  standard_ExecutorEnd(trial);
  FreeQueryDesc(trial);
  return found;
}

// The server looks for referencing rows with "WHERE $1 = column", and hopes for none; for a
// referenced row with "WHERE column = $1", and hopes for one. A check that passes on stored rows is
// safe: the fold's own writes are checked in their turn.
bool key_check_passes(const QueryDesc* query) {
  const Plan* top = query->plannedstmt->planTree;
  if (!IsA(top, LockRows) && !IsA(top, ModifyTable)) return false;
  const bool seeks_referencing = strstr(query->sourceText, " WHERE $") != nullptr;
  return finds_a_row(query) != seeks_referencing;
}

bool must_fold(const LiveView& table, const QueryDesc* query) {
  const bool can_fold = table.problem == nullptr && !settings::paused();
  if (InNoForceRLSOperation()) {
    return can_fold && table.populated && !key_check_passes(query) &&
           freshness(table, query->snapshot).own_changes;
  }
  if (settings::on_stale().value_or(table.on_stale()) == OnStale::serve) return false;
  const Freshness state = freshness(table, query->snapshot);
  if (state.standing == Standing::fresh) return false;
  check_plan_rights(query->plannedstmt);
  if (can_fold) return true;
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("maintained table \"%s\" is stale", get_rel_name(table.relid)),
          errdetail("Only stored rows can be locked, and %s.", state.reason),
          errhint("Remove the cause, or set livemv.on_stale to \"serve\"."));
}

}  // namespace

void fold_locked_tables(QueryDesc* query, int flags) {
  const PlannedStmt* plan = query->plannedstmt;
  const bool cascades = plan->commandType != CMD_SELECT && InNoForceRLSOperation();
  if ((plan->rowMarks == NIL && !cascades) || (flags & EXEC_FLAG_EXPLAIN_ONLY) != 0 ||
      XactReadOnly || IsInParallelMode() || maintaining()) {
    return;
  }
  for (const RangeTblEntry* entry : each<RangeTblEntry>(plan->rtable)) {
    if (entry->rtekind != RTE_RELATION || entry->relkind != RELKIND_RELATION ||
        entry->rellockmode != (cascades ? RowExclusiveLock : RowShareLock)) {
      continue;
    }
    const LiveView* table = find_live_view(entry->relid);
    if (table != nullptr && !table->can_reject && !cascades && must_read_sources()) {
      check_plan_rights(plan);
      read_sources(*table, query->snapshot, NIL);
    }
    if (table == nullptr || is_being_written(table->relid) || !must_fold(*table, query)) continue;
    refresh_live_view(table->relid, Method::incremental);
    CommandCounterIncrement();
    query->snapshot->curcid = GetCurrentCommandId(false);
  }
}

}  // namespace livemv
