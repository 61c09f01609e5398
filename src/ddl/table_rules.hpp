// What DDL and restores ask of maintained tables.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// Raises an error if a command has left the table unfit for its query, and releases the table if
// the command has dropped that query.
void follow_table(Oid table, bool query_was_dropped, bool was_altered);

// Raises an error if the view is or feeds a table that can reject rows and reads a deferred view.
void require_prompt_feeders(const LiveView& view);

// Makes the same check after DDL, but a table that has just lost its last constraint stays
// immediate instead of failing it.
void keep_feeders_prompt(const LiveView& view);

// Raises the error that says why a table cannot be maintained.
[[noreturn]] void refuse_table(Oid table, const char* cause, const char* hint);

// Drops what is ours on a table that has no holder. Returns whether it was such a table.
bool drop_orphaned_objects(Oid table);

// A table stays frozen while it is not maintained, so that its next query keeps its history too.
std::optional<Freezing> freezing_of(Oid table);
void store_freezing(Oid table, const Freezing& freezing);
void before_column_rename(const RenameStmt& rename);

// Empties a holder that the server has filled, because the library was not loaded in time to take
// over its REFRESH.
void empty_holder(Oid holder);

}  // namespace livemv
