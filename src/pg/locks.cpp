#include "pg/locks.hpp"

#include "pg/nodes.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

bool may_wait = true;

}  // namespace

void with_lock_timeout(int milliseconds, FunctionRef<void()> work) {
  with_value(LockTimeout, milliseconds, work);
  // A timeout that fires as the lock is granted must not surprise the code after us.
  if (milliseconds > 0) CHECK_FOR_INTERRUPTS();
}

void without_waiting(FunctionRef<void()> work) {
  with_value(may_wait, false, [&] { with_lock_timeout(1, work); });
}

void lock_relation(Oid relid, LOCKMODE mode) {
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
