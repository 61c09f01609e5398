#include "pg/locks.hpp"

#include "pg/nodes.hpp"

namespace livemv {
namespace {

bool may_wait = true;

}  // namespace

void without_waiting(FunctionRef<void()> work) {
  const bool outer_may_wait = std::exchange(may_wait, false);
  const int outer_timeout = std::exchange(LockTimeout, 1);
  PG_TRY();
  { work(); }
  PG_FINALLY();
  {
    may_wait = outer_may_wait;
    LockTimeout = outer_timeout;
  }
  PG_END_TRY();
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

}  // namespace livemv
