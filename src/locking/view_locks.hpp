// Takes a view's lock and its sources' so that no reader or writer deadlocks with the taker.
//
// A transaction that holds a source may go on to read the view, and needs its journal as it
// commits. One that holds the view, by name or through a rewrite, may go on to write a source. No
// order is safe from both, so these locks are taken together, by lock_against_writers.
#pragma once

#include "analysis/definition/definition.hpp"
#include "locking/lock_together.hpp"

namespace livemv {

// Returns the tables that a view reads, through plain views and inheritance. It analyzes no
// definition.
Set<Oid> tables_read_by(Oid view);

// Locks those tables together. Whoever locks a view's journal exclusively must call this first.
void lock_tables_read_by(Oid view, LOCKMODE mode);

// Adds the lock on a relation that a command goes on to refresh. If writers wait for that, all the
// locks of the refresh come with it.
void want_view(Oid relid, LOCKMODE mode, Vector<WantedLock>& locks);

// Locks any relation. Writers wait for a view that must_keep_up while they hold its sources. So if
// `mode` would keep them out of such a view, its sources are locked with it.
void lock_view(Oid relid, LOCKMODE mode);

// Takes ACCESS EXCLUSIVE on relations that will be dropped or stop being live, and what that needs
// on the sources of those that are.
void lock_to_release(const Set<Oid>& relations);

// Locks a view or a table, and what a new query needs on its old and new sources. `analyze` parses
// and checks that query, last of all with every lock held. It returns null if nothing will follow
// the sources.
void lock_to_redefine(Oid view, LOCKMODE mode, FunctionRef<const Definition*()> analyze);

}  // namespace livemv
