#include "commands/refresh.hpp"

#include "analysis/definition/expand_views.hpp"
#include "capture/own_changes.hpp"
#include "catalog/lent_code.hpp"
#include "catalog/progress.hpp"
#include "commands/checks.hpp"
#include "commands/lifecycle.hpp"
#include "ddl/guard.hpp"
#include "exec/run_query.hpp"
#include "pg/nodes.hpp"
#include "pg/rights.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

void check_view(Oid view) {
  require_materialized_view(view);
  check_may_refresh(view);
  refuse_if_ours(view, "refresh");
}

// Whether `seer` sees every row that `other` does.
bool sees_rows_of(Relation view, Snapshot seer, Snapshot other) {
  TableScanDesc scan = table_beginscan(view, other, 0, nullptr);
  TupleTableSlot* row = table_slot_create(view, nullptr);
  bool sees = true;
  while (sees && table_scan_getnextslot(scan, ForwardScanDirection, row)) {
    CHECK_FOR_INTERRUPTS();
    sees = table_tuple_satisfies_snapshot(view, row, seer);
  }
  ExecDropSingleTupleTableSlot(row);
  table_endscan(scan);
  return sees;
}

// A transaction that keeps its snapshot would see our changes and miss those of a merge before us:
// a mixture that the view never held.
void refuse_after_unseen_merge(Relation view, Snapshot latest) {
  if (!IsolationUsesXactSnapshot()) return;
  Snapshot own = RegisterSnapshot(GetTransactionSnapshot());
  if (!sees_rows_of(view, own, latest) || !sees_rows_of(view, latest, own)) {
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("could not serialize access due to concurrent refresh of \"%s\"",
                   RelationGetRelationName(view)),
            errhint("The transaction might succeed if retried."));
  }
  UnregisterSnapshot(own);
}

// The caller has become the owner, and opened a level of settings.
Refreshed refresh_plain_rows(Oid relid, Method method) {
  Relation view = table_open(relid, NoLock);
  if (!RelationIsPopulated(view)) method = Method::swap;
  if (method == Method::swap) LockRelationOid(relid, AccessExclusiveLock);

  // If the definition reads a live view, even through a function, that is a read by name, and the
  // view may lag.
  Fill fill{.view = relid, .query = rewritten_for_owner(stored_query(relid)), .planner = planner};
  CommandCounterIncrement();
  fill.snapshot = RegisterSnapshot(GetLatestSnapshot());
  if (method != Method::swap) refuse_after_unseen_merge(view, fill.snapshot);
  table_close(view, NoLock);

  const Refreshed result =
      method == Method::swap
          ? Refreshed{Method::swap, swap_rows(fill)}
          : Refreshed{Method::merge, merge_rows(fill, [](TupleTableSlot*, int) {})};
  UnregisterSnapshot(fill.snapshot);
  return result;
}

Refreshed refresh_plain_view(Oid view, Method method) {
  Refreshed result{};
  as_role(owner_of_relation(view), [&] {
    with_settings({}, [&] {
      use_search_path_of_refresh();
      with_progress(view, Command::refresh, [&] { result = refresh_plain_rows(view, method); });
    });
  });
  if (result.method == Method::swap || result.counts.inserted + result.counts.deleted > 0) {
    outdate_readers(view);
  }
  return result;
}

}  // namespace

void outdate_readers(Oid view) {
  Relation relation = try_relation_open(view, AccessShareLock);
  if (relation == nullptr) return;
  outdate_readers(relation, "a materialized view that it reads was refreshed");
  relation_close(relation, NoLock);
}

Refreshed refresh_view(Oid view, Method method) {
  check_stack_depth();
  // Rights are checked before the lock is asked for, since it would hold up the view's readers.
  check_view(view);
  if (find_live_view(view) == nullptr) {
    LockRelationOid(view, method == Method::swap ? AccessExclusiveLock : ExclusiveLock);
    check_view(view);
    if (find_live_view(view) == nullptr) return refresh_plain_view(view, method);
  }
  revive(view);
  return refresh_live_view(view, method);
}

}  // namespace livemv
