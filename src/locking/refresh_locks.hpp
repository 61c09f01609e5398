// What a refresh locks, if readers or writers are to wait for it.
#pragma once

#include "catalog/live_view.hpp"
#include "locking/lock_together.hpp"

namespace livemv {

// Adds every lock that a refresh would wait for until its commit, with `mode` on the view itself.
void want_refresh(const LiveView& view, LOCKMODE mode, Vector<WantedLock>& locks);

// Whether the refresh of a view downstream must fold this relation first. The caller has locked the
// relation.
bool needs_fold(Oid relid);

}  // namespace livemv
