#pragma once

#include "pg/server.hpp"

namespace livemv {

// Says that this transaction has changed the view's result in a way that capture does not see, and
// that old snapshots may see at once. The view is stale from now on. At commit it starts a new
// generation, and is rebuilt if it is immediate or else marked. `reason` must be a literal.
void outdate(Oid view, const char* reason);

}  // namespace livemv
