// What a refresh locks, if readers or writers are to wait for it.
#pragma once

#include "catalog/live_view.hpp"
#include "locking/lock_together.hpp"

namespace livemv {

// Adds all that it would wait for until its commit, with `mode` on the view itself.
void want_refresh(const LiveView& view, LOCKMODE mode, Vector<WantedLock>& locks);

// Whether a refresh downstream of this locked relation folds it first.
bool needs_fold(Oid relid);

}  // namespace livemv
