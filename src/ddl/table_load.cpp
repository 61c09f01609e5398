// A dump has one COPY for each table. A whole restore runs it before the table is maintained. If
// the table is empty when its options index arrives, that COPY may be still to come, and is let
// through.
//
// A table that has not run yet stores the rows, since other tables' foreign keys may need them, and
// its first fold puts them right. One that is running has its rows from its sources, and skips
// all but the frozen ones.
#include "ddl/table_load.hpp"

#include "catalog/live_view.hpp"
#include "catalog/options_index.hpp"
#include "locking/view_locks.hpp"
#include "pg/objects.hpp"
#include "pg/scoped.hpp"
#include "pg/utility_hook.hpp"

namespace livemv {
namespace {

Oid loading = InvalidOid;

bool is_empty(Oid table) {
  Relation relation = table_open(table, AccessShareLock);
  const bool empty =
      !RELKIND_HAS_STORAGE(relation->rd_rel->relkind) || RelationGetNumberOfBlocks(relation) == 0;
  table_close(relation, NoLock);
  return empty;
}

void stop_expecting(Oid table) {
  LockRelationOid(table, ShareUpdateExclusiveLock);
  auto stored = find_options_index(table);
  if (stored && std::exchange(stored->enrollment.expects_load, false))
    store_enrollment(table, stored->enrollment);
}

// Gives the COPY a WHERE false, which skips the rows even while the table's triggers are disabled.
PlannedStmt* skipping_rows(const PlannedStmt* plan) {
  auto* never = makeNode(A_Const);
  never->val.boolval = *makeBoolean(false);
  never->location = -1;
  PlannedStmt* changed = copy(plan);
  castNode(CopyStmt, changed->utilityStmt)->whereClause = as_node(never);
  return changed;
}

}  // namespace

void expect_load_if_empty(Oid table, Enrollment& enrollment) {
  enrollment.expects_load = is_empty(table);
  store_enrollment(table, enrollment);
}

void end_restore_of(Oid table) {
  if (!std::ranges::all_of(tables_read_by(table), is_empty)) stop_expecting(table);
}

bool is_being_loaded(Oid table) { return loading == table; }

void run_table_load(PlannedStmt* plan, NextUtility next) {
  if (!IsA(plan->utilityStmt, CopyStmt)) return next(plan);
  const auto* command = castNode(CopyStmt, plan->utilityStmt);
  if (!command->is_from) return next(plan);
  const Oid table = RangeVarGetRelid(command->relation, NoLock, true);
  const LiveView* view = find_live_view(table);
  auto stored = view != nullptr && view->is_table() ? find_options_index(table) : std::nullopt;
  if (!stored || (!stored->enrollment.expects_load && view->populated)) return next(plan);

  with_value(loading, table,
             [&] { next(view->populated && !view->freezing ? skipping_rows(plan) : plan); });
  ereport(WARNING,
          errmsg("maintained table \"%s\" takes its rows from its query, not from this COPY",
                 get_rel_name(table)),
          errdetail("It was restored without rows, so it accepts the COPY of its dump."));
  stop_expecting(table);
}

}  // namespace livemv
