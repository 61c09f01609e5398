// Connects a live view to its sources: triggers and pinned settings.
#pragma once

#include "catalog/live_view.hpp"
#include "catalog/triggers.hpp"

namespace livemv {

// Raises an error unless the current user or `owner` may put triggers on every source.
void require_trigger_rights(const Definition& definition, Oid owner);
void require_trigger_rights(Oid table, Oid owner);

// Whether install_capture has anything to do, leaving disabled triggers alone.
bool lacks_triggers(const Definition& definition);

// Whether a trigger or the journal is missing, for any other reason than a suspension.
bool lacks_capture(const LiveView& view);

// Installs the triggers on each table where the current user or the view's owner may. Only a
// table's owner enables those that are disabled. A table that hides its writes loses them.
void install_capture(const LiveView& view, Repair repair);

// Makes every connection look again for the views on these sources.
void announce_to_sources(const Definition& definition);

// Pins this connection's value of each setting that the definition needs and that has none yet.
// Returns whether there was any.
bool pin_settings(Enrollment& enrollment, const Definition& definition);

// Calls pin_settings for a view that is live, and stores its options.
void pin_new_settings(const LiveView& view);

}  // namespace livemv
