// Locks on the tables that a view reads, for commands that must see none of their writers at work.
#pragma once

#include "analysis/definition/definition.hpp"
#include "locking/lock_together.hpp"

namespace livemv {

// Waits out the writers of the view's sources, and keeps new ones and DDL away until commit.
void lock_sources(Oid view, LOCKMODE mode);
// Waits out the writers of the sources that this transaction has read. A command calls it before it
// locks the sources together with other things.
void wait_for_writers_of_read_sources(Oid view);

// Adds the locks that lock_sources takes.
void want_sources(const Definition& definition, LOCKMODE mode, Vector<WantedLock>& locks);
WantedLock lock_on_source(Oid relid, LOCKMODE table_mode);

// Waits until the transactions that are writing to the sources now have ended. Blocks nobody.
void wait_for_writers(const Definition& definition);

// How many other transactions are writing to the busiest source.
int count_writers(const Definition& definition);

}  // namespace livemv
