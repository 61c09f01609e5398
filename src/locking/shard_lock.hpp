// The lock on what a Citus coordinator tells its nodes: `pg_extension`, object 0. A command shares
// it, and the background worker, which sees only what has committed, needs it alone.
#pragma once

#include "pg/server.hpp"

namespace livemv {

inline bool lock_nodes(LOCKMODE mode, bool waits) {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, MyDatabaseId, ExtensionRelationId, InvalidOid, 0);
  const bool has_lock = LockAcquire(&tag, mode, false, !waits) != LOCKACQUIRE_NOT_AVAIL;
  AcceptInvalidationMessages();
  return has_lock;
}

}  // namespace livemv
