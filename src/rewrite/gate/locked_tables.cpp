// Say `balances` is kept from `accounts`, and has a foreign key to it. DELETE FROM accounts checks
// that key long before the commit's fold would take the account's balance away. The check is tried
// on the stored rows, finds the balance, and so has the table folded before it runs for real.
#include "rewrite/gate/locked_tables.hpp"

#include "capture/freshness.hpp"
#include "catalog/settings.hpp"
#include "exec/run_query.hpp"
#include "maintain/maintain.hpp"
#include "maintain/storage/table_write.hpp"
#include "pg/code_guard.hpp"
#include "pg/nodes.hpp"
#include "pg/rights.hpp"
#include "rewrite/gate/definition_read.hpp"
#include "rewrite/plan/routes.hpp"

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

// A foreign key's equality operator takes the referenced value on its left. So the table is the
// referencing one if its column is on the right.
std::optional<bool> seeks_referencing_rows(const Query* check) {
  if (check->commandType != CMD_SELECT) return true;
  for (const TargetEntry* output : each<TargetEntry>(check->targetList)) {
    if (!IsA(output->expr, Const)) return std::nullopt;
  }
  const List* conditions = make_ands_implicit(reinterpret_cast<Expr*>(check->jointree->quals));
  const auto* equality = conditions != NIL ? as<OpExpr>(linitial(conditions)) : nullptr;
  if (equality == nullptr) return std::nullopt;
  return !contain_var_clause(nth<Node>(equality->args, 0));
}

// The server hopes to find a referenced row, and no referencing one. A check that passes on stored
// rows is safe: the fold's own writes are checked in their turn.
bool key_check_passes(const QueryDesc* query) {
  const Plan* top = query->plannedstmt->planTree;
  const Routes* routes = routes_of(query->plannedstmt);
  if (routes == nullptr || (!IsA(top, LockRows) && !IsA(top, ModifyTable))) return false;
  const std::optional<bool> hopes_for_none = seeks_referencing_rows(routes->statement);
  return hopes_for_none && finds_a_row(query) != *hopes_for_none;
}

// InNoForceRLSOperation is true during a foreign key's check, but also in the statements of a
// trigger that a foreign key's action fires.
bool may_check_key_of(const LiveView* table) {
  return InNoForceRLSOperation() && table != nullptr && table->has_constraints;
}

bool must_fold(const LiveView& table, const QueryDesc* query) {
  const bool can_fold = table.problem == nullptr && !settings::paused();
  if (may_check_key_of(&table)) {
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

Query* copy_if_key_check(const Query* query) {
  if (!InNoForceRLSOperation() || list_length(query->rtable) != 1) return nullptr;
  const auto* entry = nth<RangeTblEntry>(query->rtable, 0);
  const bool checks = entry->relkind == RELKIND_RELATION && entry->rellockmode != AccessShareLock &&
                      may_check_key_of(find_live_view(entry->relid));
  return checks ? copy(query) : nullptr;
}

void keep_key_check(PlannedStmt* plan, Query* check) {
  if (routes_of(plan) == nullptr) attach_routes(plan, make_routes(check, plan, 0, false));
}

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
    if (table != nullptr && !table->has_constraints && !cascades && must_read_sources()) {
      check_plan_rights(plan);
      without_others_code([&] { compute_definition(*table, query->snapshot, NIL, nullptr); });
    }
    if (table == nullptr || is_being_written(table->relid) || !must_fold(*table, query)) continue;
    without_others_code([&] { refresh_live_view(table->relid, Method::incremental); });
    CommandCounterIncrement();
    query->snapshot->curcid = GetCurrentCommandId(false);
  }
}

}  // namespace livemv
