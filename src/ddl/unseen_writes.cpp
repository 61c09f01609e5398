// Two kinds of write fire no trigger: a swap of a heap for another, and a statement that writes
// directly to the table in which TimescaleDB keeps a chunk's compressed rows.
#include "ddl/unseen_writes.hpp"

#include "analysis/definition/other_extensions.hpp"
#include "capture/outdate.hpp"
#include "capture/own_changes.hpp"
#include "catalog/extension.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/side_relation.hpp"
#include "ddl/ddl_events.hpp"
#include "ddl/follow.hpp"
#include "ddl/guard.hpp"
#include "pg/catalogs.hpp"
#include "pg/heap_swaps.hpp"
#include "pg/utility_hook.hpp"

namespace livemv {
namespace {

// Outdates a running view. Returns false if there is none, or if it is outdated already, as after a
// TRUNCATE whose trigger has fired.
bool outdate_once(Oid relid, const char* reason) {
  const LiveView* view = find_live_view(relid);
  if (view == nullptr || !view->can.is_running) return false;
  const Debt debt = debt_to(*view);
  if (debt.new_generation && debt.must_recompute != nullptr && debt.moved_tables == 0) return false;
  outdate(relid, reason);
  return true;
}

void follow_write(Oid table) {
  const std::optional<Oid> chunk = chunk_compressed_into(table);
  if (!chunk || !find_extension()) return;
  for (const Oid view : OidIsValid(*chunk) ? live_views_reading(*chunk) : all_live_views()) {
    outdate_once(view, "a chunk's compressed rows were changed");
  }
}

// Returns whether it outdated the relation itself, or a view that reads it.
bool follow_swap(Oid relid) {
  if (!find_extension() || defined_by(relid) != relid) return false;
  if (const std::optional<Oid> served = view_served_by(relid)) {
    if (!is_heap_method(require_relation(relid).relam)) {
      refuse_if_ours(relid, "change the access method of");
    }
    outdate_once(*served, "one of its side relations was rewritten");
    return false;
  }
  follow_write(relid);
  bool is_news = outdate_once(relid, "its rows were rewritten");
  for (const Oid view : live_views_reading(relid)) {
    is_news |= outdate_once(view, "a table that it reads was rewritten");
  }
  return is_news;
}

// Follows an ALTER TABLE that rewrote a table, in case the event triggers did not fire for it.
void follow_rewrites() {
  bool any = false;
  take_heap_swaps([&](Oid relid) {
    if (!follow_swap(relid)) return;
    ddl_events().relations.insert(relid);
    ddl_events().rewritten.insert(relid);
    any = true;
  });
  if (any) follow_ddl();
}

// Whether the command, if it swaps a heap, copies every row version that any snapshot can see.
bool keeps_rows(const Node* statement) {
  if (const auto* alter = as<AlterTableStmt>(statement)) {
    for (const auto* command : each<AlterTableCmd>(alter->cmds)) {
      if (command->subtype != AT_SetTableSpace) return false;
    }
    return true;
  }
  return IsA(statement, VacuumStmt) || IsA(statement, ClusterStmt) ||
         IsA(statement, AlterTableMoveAllStmt);
}

}  // namespace

void notice_unseen_writes() {
  if (!IsTransactionState() || IsInParallelMode() || maintaining() || IsBinaryUpgrade) return;
  // Whether a view on a hypertable has a problem depends on whether compressed rows are read, so
  // the views are loaded again when that changes.
  if (compressed_reads_changed()) InvalidateSystemCaches();
  take_heap_swaps([](Oid relid) { with_borrowed_views([&] { follow_swap(relid); }); });
}

void run_watching_writes(PlannedStmt* plan, NextUtility next) {
  const Node* statement = plan->utilityStmt;
  if (IsA(statement, TransactionStmt)) return next(plan);
  notice_unseen_writes();
  const auto* load =
      IsA(statement, CopyStmt) ? reinterpret_cast<const CopyStmt*>(statement) : nullptr;
  const RangeVar* loaded = load != nullptr && load->is_from ? load->relation : nullptr;
  with_swaps(keeps_rows(statement) ? Swaps::known : Swaps::unknown, [&] { next(plan); });
  if (loaded != nullptr) follow_write(RangeVarGetRelid(loaded, NoLock, true));
  if (IsA(statement, AlterTableStmt) && !IsBinaryUpgrade) follow_rewrites();
  notice_unseen_writes();
}

void follow_targets(const QueryDesc* query) {
  for (const auto* target : each<ResultRelInfo>(query->estate->es_opened_result_relations)) {
    follow_write(RelationGetRelid(target->ri_RelationDesc));
  }
}

}  // namespace livemv
