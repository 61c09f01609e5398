// Tells the background worker that a database has work.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// Reserves shared memory, while the library is being preloaded.
void install_wakeups();

// Wakes the worker once the current transaction has committed or prepared. That costs one atomic
// addition, and never fails. Nothing happens where the library is not preloaded.
void wake_worker();

// Returns a count that changes whenever a transaction that called wake_worker() in this database
// has committed or prepared, and now and then for one in another database.
uint32 wakeups(Oid database);

// Does what wake_worker asked for, as the transaction ends.
void send_wakeup(XactEvent event);

}  // namespace livemv
