#include "pg/locks.hpp"

#include "pg/errors.hpp"
#include "pg/lock_budget.hpp"
#include "pg/nodes.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

bool may_wait = true;

LOCKTAG tag_of(Oid relid) {
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
  return tag;
}

void forget_lock_timeout() {
  if (get_timeout_indicator(LOCK_TIMEOUT, true) &&
      !get_timeout_indicator(STATEMENT_TIMEOUT, false)) {
    QueryCancelPending = 0;
  }
}

volatile sig_atomic_t has_checked = 0;

void check_for_deadlock() {
  // The server would log the wait again at every check.
  if (has_checked != 0) log_lock_waits = false;
  has_checked = 1;
  CheckDeadLockAlert();
}

}  // namespace

// The server raises a timeout at its next check for interrupts. If the timeout fires just as a wait
// ends, in a grant or in another error, that check could come in the code after `work`.
void with_lock_timeout(int milliseconds, FunctionRef<void()> work) {
  const int outer = std::exchange(LockTimeout, milliseconds);
  with_cleanup(
      [&] {
        work();
        if (milliseconds > 0) CHECK_FOR_INTERRUPTS();
      },
      [&] {
        LockTimeout = outer;
        forget_lock_timeout();
      });
}

bool within_lock_timeout(int milliseconds, FunctionRef<void()> work) {
  ErrorData* error = attempt([&] { with_lock_timeout(milliseconds, work); });
  if (error != nullptr && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE) ReThrowError(error);
  return error == nullptr;
}

void without_waiting(FunctionRef<void()> work) {
  with_value(may_wait, false, [&] { with_lock_timeout(1, work); });
}

void with_deadlock_checks(int period, FunctionRef<void()> wait) {
  static const TimeoutId timer = RegisterTimeout(USER_TIMEOUT, check_for_deadlock);
  const bool logs = log_lock_waits;
  has_checked = 0;
  enable_timeout_every(timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), period), period);
  with_cleanup(wait, [&] {
    disable_timeout(timer, false);
    log_lock_waits = logs;
  });
}

bool holds_lock(Oid relid, LOCKMODE mode) { return holds_lock(tag_of(relid), mode); }

bool holds_lock(const LOCKTAG& tag, LOCKMODE mode) {
#if PG_VERSION_NUM >= 170000
  return LockHeldByMe(&tag, mode, false);
#else
  return LockHeldByMe(&tag, mode);
#endif
}

Set<Oid> locked_relations() {
  Set<Oid> relations;
#ifdef USE_ASSERT_CHECKING
  const LockData* all = GetLockStatusData();
  for (const LockInstanceData& lock : std::span(all->locks, all->nelements)) {
    if (lock.pid == MyProcPid && lock.locktag.locktag_type == LOCKTAG_RELATION)
      relations.insert(lock.locktag.locktag_field2);
  }
  pfree(all->locks);
#endif
  return relations;
}

std::span<const VirtualTransactionId> writers_of(Oid relid) {
  const LOCKTAG tag = tag_of(relid);
  int count = 0;
  const VirtualTransactionId* writers = GetLockConflicts(&tag, ShareLock, &count);
  return {writers, static_cast<size_t>(count)};
}

void sleep_for(long milliseconds) {
  WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
            PG_WAIT_EXTENSION);
  ResetLatch(MyLatch);
  CHECK_FOR_INTERRUPTS();
}

// The locks of `work` belong to a resource owner of their own, which is released as in an abort.
void releasing_locks(FunctionRef<void()> work) {
  ResourceOwner parent = CurrentResourceOwner;
  ResourceOwner owner = ResourceOwnerCreate(parent, "livemv locks");
  with_value(CurrentResourceOwner, owner, work);
  discard_resources(owner);
}

void discard_resources(ResourceOwner owner) {
  for (const ResourceReleasePhase phase :
       {RESOURCE_RELEASE_BEFORE_LOCKS, RESOURCE_RELEASE_LOCKS, RESOURCE_RELEASE_AFTER_LOCKS}) {
    ResourceOwnerRelease(owner, phase, false, false);
  }
  ResourceOwnerDelete(owner);
}

void lock_relation(Oid relid, LOCKMODE mode) {
  count_partition_lock(relid);
  if (may_wait) return LockRelationOid(relid, mode);
  if (!ConditionalLockRelationOid(relid, mode)) {
    ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
            errmsg("could not obtain lock on relation %u", relid));
  }
}

void lock_relations(const void* query_or_range_table) {
  any_node(query_or_range_table, [](Node* node, int /*depth*/) {
    const auto* entry = as<RangeTblEntry>(node);
    if (entry != nullptr && entry->rtekind == RTE_RELATION) {
      lock_relation(entry->relid, AccessShareLock);
    }
    return false;
  });
}

bool try_lock(const List* relations) {
  for (int i = 0; i < list_length(relations); ++i) {
    if (ConditionalLockRelationOid(list_nth_oid(relations, i), AccessShareLock)) continue;
    while (--i >= 0) UnlockRelationOid(list_nth_oid(relations, i), AccessShareLock);
    return false;
  }
  return true;
}

void unlock(const List* relations) {
  for (const Oid relid : each<Oid>(relations)) UnlockRelationOid(relid, AccessShareLock);
}

}  // namespace livemv
