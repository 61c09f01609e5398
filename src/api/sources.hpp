// Connects a live view to its sources: locks, triggers and pinned settings.
#pragma once

#include "catalog/live_view.hpp"
#include "catalog/triggers.hpp"
#include "maintain/lock_together.hpp"

namespace livemv {

// Waits out the writers of the view's sources, and keeps new ones and DDL away until commit.
void lock_sources(Oid view, LOCKMODE mode);
// For a command that locks them together with other things, before it does.
void wait_for_writers_of_read_sources(Oid view);

// Adds the locks that lock_sources takes.
void want_sources(const Definition& definition, LOCKMODE mode, Vector<WantedLock>& locks);
WantedLock lock_on_source(Oid relid, LOCKMODE table_mode);

// Waits until the transactions that are writing to the sources now have ended. Blocks nobody.
void wait_for_writers(const Definition& definition);

// How many other transactions are writing to the busiest source.
int count_writers(const Definition& definition);

// Raises an error unless the current user or `owner` may put triggers on every source.
void require_trigger_rights(const Definition& definition, Oid owner);
void require_trigger_rights(Oid table, Oid owner);

// Whether install_capture has anything to do, leaving disabled triggers alone.
bool lacks_triggers(const Definition& definition);

// Installs the triggers on each table where the current user or the view's owner may. Only a
// table's owner enables those that are disabled. A table that hides its writes loses them.
void install_capture(const LiveView& view, Repair repair);

// Makes every connection look again for the views on these sources.
void announce_to_sources(const Definition& definition);

// Pins this connection's value of each setting that the definition needs and that has none yet.
// Returns whether there was any.
bool pin_settings(Enrollment& enrollment, const Definition& definition);

// The same for a view that is live, whose options it stores.
void pin_new_settings(const LiveView& view);

}  // namespace livemv
