#include "pg/lock_budget.hpp"

#include "pg/locks.hpp"
#include "pg/nodes.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

LockBudget* current = nullptr;

// Whether something outside the budget, such as the statement's own plan, has locked the relation.
// The work under a budget has a resource owner of its own, so a second owner shows that.
bool is_locked_anyway(Oid relid) {
  if (holds_lock(relid, RowExclusiveLock)) return true;
  if (!holds_lock(relid, AccessShareLock)) return false;
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
  LOCALLOCK* lock = nullptr;
#if PG_VERSION_NUM >= 180000
  LockAcquireExtended(&tag, AccessShareLock, false, true, true, &lock, false);
#else
  LockAcquireExtended(&tag, AccessShareLock, false, true, true, &lock);
#endif
  const bool has_other_owner = lock->numLockOwners > 1;
  LockRelease(&tag, AccessShareLock, false);
  return has_other_owner;
}

void spend(Oid relid) {
  if (is_locked_anyway(relid)) return;
  if (current->locked.size() >= current->limit && !current->locked.contains(relid)) {
    ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY),
            errmsg("more partitions would be locked than max_locks_per_transaction has room for"));
  }
  current->locked.insert(relid);
}

}  // namespace

void within_lock_budget(LockBudget& budget, FunctionRef<void()> work) {
  with_value(current, &budget, work);
}

void count_partition_lock(Oid relid) {
  if (current != nullptr && get_rel_relispartition(relid)) spend(relid);
}

void count_planned_locks(Oid relid, const RelOptInfo* relation) {
  if (current == nullptr || relation->reloptkind != RELOPT_OTHER_MEMBER_REL) return;
  spend(relid);
  for (const auto* index : each<IndexOptInfo>(relation->indexlist)) spend(index->indexoid);
}

}  // namespace livemv
