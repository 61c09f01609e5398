// A refresh that someone asked for, as opposed to a writer's fold.
#include "capture/feed.hpp"
#include "capture/log_trim.hpp"
#include "capture/own_changes.hpp"
#include "capture/writes_under_way.hpp"
#include "catalog/load_view.hpp"
#include "catalog/progress.hpp"
#include "catalog/settings.hpp"
#include "catalog/wake.hpp"
#include "locking/fold_locks.hpp"
#include "locking/refresh_locks.hpp"
#include "maintain/commit/fold.hpp"
#include "maintain/prepared.hpp"
#include "maintain/private_errors.hpp"
#include "maintain/storage/space.hpp"
#include "pg/errors.hpp"

namespace livemv {
namespace {

const LiveView& live_view(Oid relid) {
  const LiveView* view = find_live_view(relid);
  if (view == nullptr) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("the materialized view stopped being live during its refresh"));
  }
  return *view;
}

void refresh_upstream(const LiveView& view) {
  for (const Oid relid : view.upstream) {
    LockRelationOid(relid, AccessShareLock);
    if (!needs_fold(relid)) continue;
    with_private_errors(view.owner, live_view(relid),
                        [&] { refresh_live_view(relid, Method::incremental); });
  }
}

void lock_for(Oid relid, Method method) {
  const LOCKMODE mode = method == Method::swap ? AccessExclusiveLock : RowExclusiveLock;
  if (method == Method::swap || must_keep_up(live_view(relid))) {
    lock_against_writers([&] {
      Vector<WantedLock> locks;
      want_refresh(live_view(relid), mode, locks);
      return locks;
    });
  } else {
    // No reader or writer waits for this refresh. The view is locked first, since enable holds it
    // while it waits for those who write upstream.
    LockRelationOid(relid, mode);
  }
}

bool can_fold_changes(const LiveView& view) {
  return view.can.takes_changes && !settings::paused() && !has_uncaptured_writes(view);
}

Refreshed fold_or_merge(const LiveView& view) {
  push_latest_snapshot();
  const bool trails = trails_log(view);
  PopActiveSnapshot();
  Refreshed result{};
  ErrorData* error = attempt(
      [&] { result = fold(view, {.method = Method::merge, .ticks = true, .passes_log = trails}); });
  if (error == nullptr) return result;
  discard_prepared(view);
  if (!is_worth_recomputing_after(view, error)) ReThrowError(error);
  return fold(live_view(view.relid), {Fold::recompute, Method::merge});
}

Refreshed lock_and_refresh(Oid relid, Method method) {
  check_stack_depth();
  // A feed, and a table's triggers and subscribers, must hear of every row that changes.
  const bool swaps = !live_view(relid).is_table();
  if ((!swaps || live_view(relid).options.keep_changes) && method == Method::swap)
    method = Method::merge;
  if (swaps && !is_stored_in_heap(relid)) method = Method::swap;
  lock_for(relid, method);
  if (!live_view(relid).populated && method != Method::swap) {
    method = swaps ? Method::swap : Method::merge;
    lock_for(relid, method);
  }
  refresh_upstream(live_view(relid));
  lock_for_refresh(relid);

  // Storage is missing only after a restore, an upgrade or DDL that no hook saw.
  const bool new_storage = prepare_storage(relid);
  const LiveView& view = live_view(relid);
  if (method == Method::incremental && (new_storage || !can_fold_changes(view)))
    method = Method::merge;

  const uint64 pending_before = MyBackendType == B_BG_WORKER ? 0 : pending_totals(relid).changes;
  enter_phase(method == Method::incremental ? Phase::folding : Phase::computing);
  start_feed_if_empty(view);
  Refreshed result{};
  Scratch().run([&] {
    if (method == Method::incremental) {
      result = fold_or_merge(view);
    } else {
      discard_prepared(view);
      if (method == Method::swap) empty_stages(view);
      result = fold(view, {Fold::recompute, method});
    }
  });
  if (pending_before > 0) wake_worker();  // to vacuum the log
  // A statement that is still running has written rows that the refresh saw. They will yet be
  // captured, and folding them would count them twice.
  if (view.problem == nullptr && has_uncaptured_writes(view)) {
    amend_debt(relid, [](Debt& debt) {
      debt.must_recompute = "it was refreshed during a write to a source";
    });
  }
  analyze_grown_stages(view);
  if (method == Method::swap) compact_journal(view);
  return result;
}

}  // namespace

Refreshed refresh_live_view(Oid relid, Method method) {
  Refreshed result{};
  with_progress(relid, Command::refresh, [&] {
    with_private_errors(GetUserId(), live_view(relid),
                        [&] { result = lock_and_refresh(relid, method); });
  });
  return result;
}

}  // namespace livemv
