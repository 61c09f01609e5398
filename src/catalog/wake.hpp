// Tells the background worker that a database has work.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// Reserves shared memory, while the library is being preloaded.
void install_wakeups();

// Changes are cheaper to fold in batches, unless a feed's reader waits or one commit is a batch.
enum class Haste { soon, at_once };

// Wakes the worker once the current transaction has committed or prepared. That costs one atomic
// addition, and a signal if the worker is waiting. It never fails. Nothing happens where the
// library is not preloaded.
void wake_worker(Haste haste = Haste::soon);

// Returns a count that changes whenever a transaction that called wake_worker() with at least this
// haste in this database has committed or prepared, and now and then for one in another database.
uint32 wakeups(Oid database, Haste haste = Haste::soon);

// Makes this process the one to wake: for its database, or, for the launcher, for any that has no
// worker. Its latch is set by the next wakeup after each call of the second function.
void listen_for_wakeups();
void be_ready_for_wakeup();

// Does what wake_worker asked for, as the transaction ends.
void send_wakeup(XactEvent event);

}  // namespace livemv
