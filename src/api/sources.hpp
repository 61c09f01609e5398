// Connects a live view to its sources: locks, triggers and pinned settings.
#pragma once

#include "catalog/live_view.hpp"
#include "catalog/triggers.hpp"

namespace livemv {

// Waits out the writers of the view's sources, and keeps new ones and DDL away until commit.
void lock_sources(Oid view, LOCKMODE mode);

struct WantedLock {
  Oid relid;
  LOCKMODE mode;  // or refresh_mode
};
// Stands for a live view's refresh lock, in place of a lock on the relation.
constexpr LOCKMODE refresh_mode = -1;
// Takes them all without deadlocking with a writer. The list is asked for again once they are held.
void lock_against_writers(FunctionRef<Vector<WantedLock>()> wanted);
// Adds the locks that lock_sources takes.
void want_sources(const Definition& definition, LOCKMODE mode, Vector<WantedLock>& locks);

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
// table's owner enables those that are disabled.
void install_capture(const LiveView& view, Repair repair);

// Makes every connection look again for the views on these sources.
void announce_to_sources(const Definition& definition);

// Pins this connection's value of each setting that the definition needs and that has none yet.
// Returns whether there was any.
bool pin_settings(Enrollment& enrollment, const Definition& definition);

// The same for a view that is live, whose options it stores.
void pin_new_settings(const LiveView& view);

}  // namespace livemv
