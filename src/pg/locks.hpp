#pragma once

#include "pg/function_ref.hpp"
#include "pg/memory.hpp"
#include "pg/server.hpp"

namespace livemv {

// Runs `work` so that it raises lock_not_available where it would wait for a lock: at once in
// lock_relation, and after a millisecond for the locks that the server takes by itself.
void without_waiting(FunctionRef<void()> work);

// Runs `work` under a lock timeout, where zero means none. The timeout is raised inside `work` or
// not at all. Every commit comes through here, so the setting is not changed the server's way, and
// a parallel worker may have no timeout. That is harmless while it locks only what its leader
// holds.
void with_lock_timeout(int milliseconds, FunctionRef<void()> work);

// The same in a subtransaction. Returns false, having undone the work, if a wait timed out.
bool within_lock_timeout(int milliseconds, FunctionRef<void()> work);

// Looks for a deadlock every `period` milliseconds, where the server looks once in each wait.
// Whoever finds one is its victim. Calls must not nest.
void with_deadlock_checks(int period, FunctionRef<void()> wait);

// Whether this connection holds the lock in exactly this mode.
bool holds_lock(Oid relid, LOCKMODE mode);
bool holds_lock(const LOCKTAG& tag, LOCKMODE mode);

// The relations that this connection has locked. It is for assertions, and empty without them.
Set<Oid> locked_relations();

// Releases every lock that `work` took, the planner's and the executor's too. It must have written
// nothing, and leave nothing open.
void releasing_locks(FunctionRef<void()> work);
// Frees the owner, its locks and whatever else it has.
void discard_resources(ResourceOwner owner);

// The other transactions that hold a lock which conflicts with SHARE.
std::span<const VirtualTransactionId> writers_of(Oid relid);

// Sleeps for this long, or until the latch is set.
void sleep_for(long milliseconds);

void lock_relation(Oid relid, LOCKMODE mode);

// Takes ACCESS SHARE on all of the relations or on none, and never waits.
bool try_lock(const List* relations);
void unlock(const List* relations);

// Takes ACCESS SHARE on every relation in the tree, before a plan is made or run.
void lock_relations(const void* query_or_range_table);

}  // namespace livemv
