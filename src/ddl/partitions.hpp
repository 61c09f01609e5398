// A partition, a child or a chunk that comes, goes or is truncated is a change of its rows.
#pragma once

#include "catalog/live_view.hpp"
#include "pg/utility_hook.hpp"

namespace livemv {

// The object access hook calls these, before the catalogs show what the command does.
void before_inheritance_changes(Oid child, Oid parent);
void before_table_loses_trigger(Oid table);  // which is the first sign of its being dropped
void before_table_is_dropped(Oid table);
void before_truncation(Oid table);

// For the trigger on TRUNCATE. Returns false if the table's readers must be outdated.
bool confirm_truncation(Relation table);

// Gives the views the rows of the tables that have come.
void follow_arrivals();

// If the tables that came and went are all that sets the view's fingerprint apart from the recorded
// one, records the new one. Returns whether it did.
bool confirm_moved_tables(const LiveView& view);

// Captures the rows of the tables that a command has just taken from their parents. That cannot be
// done in its middle: DETACH checks foreign keys by the link that it has deleted, and a
// subtransaction would make it see the deletion.
void follow_departures();

// Runs any command, and follows its departures even if event triggers are off.
void run_detaching(PlannedStmt* plan, ProcessUtilityContext context, NextUtility next);

}  // namespace livemv
