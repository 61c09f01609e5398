#include "locking/fold_locks.hpp"

#include "pg/locks.hpp"
#include "pg/watch.hpp"

namespace livemv {
namespace {

enum LockNumber : uint16 { refresh_lock = 1, fold_lock = 2 };

LOCKTAG tag_of(Oid view, LockNumber number) {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, view, number);
  return tag;
}

bool acquire(Oid view, LockNumber number, LOCKMODE mode, bool wait) {
  const LOCKTAG tag = tag_of(view, number);
  if (LockAcquire(&tag, mode, false, !wait) == LOCKACQUIRE_NOT_AVAIL) return false;
  AcceptInvalidationMessages();
  return true;
}

void release(Oid view, LockNumber number) {
  const LOCKTAG tag = tag_of(view, number);
  Assert(holds_lock(tag, ExclusiveLock));
  LockRelease(&tag, ExclusiveLock, false);
}

int share_of_lock_table(int divisor) {
  const int64 size = int64{max_locks_per_xact} * (MaxBackends + max_prepared_xacts);
  return static_cast<int>(std::min<int64>(size / divisor, INT_MAX));
}

struct Answers {
  Watch watch;
  Map<Oid, bool> keeps_up;
};

Answers& intact_answers() {
  static MemoryContext context = create_context(CacheMemoryContext, "livemv lock ranks");
  static Answers* answers = nullptr;
  if (answers == nullptr || !answers->watch.intact()) {
    answers = nullptr;
    MemoryContextReset(context);
    const InContext scope(context);
    answers = create<Answers>();
  }
  return *answers;
}

bool keeps_up(const LiveView& view, Answers& answers) {
  check_stack_depth();
  const auto known = answers.keeps_up.find(view.relid);
  if (known != answers.keeps_up.end()) return known->second;
  answers.watch.add(view.relid);
  const auto passes_it_on = [&](Oid relid) {
    const LiveView* reader = find_live_view(relid);
    return reader != nullptr && keeps_up(*reader, answers);
  };
  const bool answer =
      view.has_constraints || (view.can.mode <= Maintenance::immediate &&
                               std::ranges::any_of(live_views_reading(view.relid), passes_it_on));
  answers.keeps_up.emplace(view.relid, answer);
  return answer;
}

}  // namespace

bool try_lock_for_writer(Oid view) {
  return ConditionalLockRelationOid(view, RowExclusiveLock) &&
         acquire(view, refresh_lock, ShareLock, false);
}

void lock_for_writer(Oid view) {
  LockRelationOid(view, RowExclusiveLock);
  acquire(view, refresh_lock, ShareLock, true);
}

bool try_lock_for_fold(Oid view) { return acquire(view, fold_lock, ExclusiveLock, false); }
void lock_for_fold(Oid view) { acquire(view, fold_lock, ExclusiveLock, true); }
bool holds_fold_lock(Oid view) { return holds_lock(tag_of(view, fold_lock), ExclusiveLock); }

bool lock_for_fold_unless_busy(Oid view) {
  return ConditionalLockRelationOid(view, RowExclusiveLock) &&
         (try_lock_for_fold(view) || (acquire(view, refresh_lock, ShareLock, false) &&
                                      acquire(view, fold_lock, ExclusiveLock, true)));
}

void lock_for_refresh(Oid view) {
  acquire(view, refresh_lock, ExclusiveLock, true);
  lock_for_fold(view);
}

// Whoever holds the fold lock must not wait for the refresh lock.
void lock_out_folds(Oid view) {
  if (!holds_fold_lock(view)) lock_for_refresh(view);
}

void unlock_for_refresh(Oid view) {
  release(view, fold_lock);
  release(view, refresh_lock);
}

int most_folds_in_commit() { return share_of_lock_table(12); }
size_t most_partition_locks() { return share_of_lock_table(4); }
int most_views_per_source() { return share_of_lock_table(4); }

bool must_keep_up(const LiveView& view) { return keeps_up(view, intact_answers()); }

int lock_rank(const LiveView& view) {
  Assert(view.upstream.empty() == (view.depth == 0));
  return (must_keep_up(view) ? INT_MIN : 0) + view.depth;
}

}  // namespace livemv
