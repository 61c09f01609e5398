#include "locking/refresh_locks.hpp"

#include "capture/freshness.hpp"
#include "locking/fold_locks.hpp"

namespace livemv {
namespace {

void want_reads(const LiveView& view, Vector<WantedLock>& locks) {
  for (const Oid relid : view.definition->relations) locks.push_back({relid, AccessShareLock});
}

// Adds the locks of the views upstream, in the order in which writers take them. Otherwise the
// writers of a view that must_keep_up would wait for it while they hold a view upstream, which this
// transaction may yet have to fold.
void want_upstream(const LiveView& view, Set<Oid>& seen, Vector<WantedLock>& locks) {
  check_stack_depth();
  for (const Oid relid : view.upstream) {
    const LiveView* upstream = find_live_view(relid);
    if (upstream == nullptr || seen.contains(relid)) continue;
    const bool folds = ConditionalLockRelationOid(relid, AccessShareLock) && needs_fold(relid);
    if (!folds && !(must_keep_up(view) && must_keep_up(*upstream))) continue;
    seen.insert(relid);
    want_upstream(*upstream, seen, locks);
    // Its sources are wanted even if the view is fresh, since livemv.paused can make it stale.
    want_reads(*upstream, locks);
    locks.push_back({relid, RowExclusiveLock});
    locks.push_back({relid, refresh_mode});
  }
}

// Adds the locks of the views downstream that must_keep_up. The commit folds those, whatever it
// must wait for.
void want_downstream(const LiveView& view, Set<Oid>& seen, Vector<WantedLock>& locks) {
  check_stack_depth();
  for (const Oid relid : live_views_reading(view.relid)) {
    const LiveView* reader = find_live_view(relid);
    if (reader == nullptr || !must_keep_up(*reader) || !seen.insert(relid).second) continue;
    want_reads(*reader, locks);
    locks.push_back({relid, RowExclusiveLock});
    want_downstream(*reader, seen, locks);
  }
}

}  // namespace

void want_refresh(const LiveView& view, LOCKMODE mode, Vector<WantedLock>& locks) {
  Set<Oid> seen;
  want_reads(view, locks);
  want_upstream(view, seen, locks);
  locks.push_back({view.relid, mode});
  locks.push_back({view.relid, refresh_mode});
  if (must_keep_up(view)) want_downstream(view, seen, locks);
}

bool needs_fold(Oid relid) {
  const LiveView* view = find_live_view(relid);
  if (view == nullptr || !view->can.is_running || !view->can.has_stages ||
      view->definition->unstable != nullptr) {
    return false;
  }
  CommandCounterIncrement();
  Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
  const bool lags = freshness(*view, latest).standing != Standing::fresh;
  UnregisterSnapshot(latest);
  return lags;
}

}  // namespace livemv
