// The capture triggers. Every plain table that holds rows of a source has one for rows and one for
// TRUNCATE, which all its views share. They are known by their function, not by their names.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

// The state of a table's capture triggers, listed from best to worst.
enum class Capture {
  sound,
  ordinary,  // a trigger would not fire for a replica's writes
  missing,
  disabled,
  irregular,  // somebody else's trigger calls the capture function too
};

// Returns the worst state among the table's capture triggers, and takes no lock.
Capture capture_of(Oid table);

// How far to go in mending a table's triggers. Each does what the one before it does, and more.
enum class Repair {
  ordinary,  // makes ordinary triggers fire always
  missing,   // creates those that are missing
  disabled,  // enables those that were turned off
};

struct TriggerKind {
  const char* name;
  int16 type;
};
// Creates a trigger that fires always, and calls one of the extension's functions.
void create_trigger(Oid table, const TriggerKind& kind, const char* function_name);

// Mends the table's triggers as far as `repair` says. The caller has checked rights.
void install_triggers(Oid table, Repair repair);

bool has_unused_triggers(Oid table);

// Drops the triggers even if a live view reads the table.
void drop_triggers(Oid table);

// Drops the triggers if no live view reads the table any longer.
void release_triggers(Oid table, bool wait_for_lock);

// Whether this is the table's capture trigger for rows, or that for TRUNCATE.
bool is_capture_trigger(Oid table, Oid trigger);

}  // namespace livemv
