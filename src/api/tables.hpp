// What DDL and restores ask of maintained tables.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// Raises an error if a command has left the table unfit for its query, and releases the table if
// the command has dropped that query.
void settle_table(Oid table, bool query_was_dropped);

// Drops what is ours on a table that has no holder. Returns whether it was such a table.
bool drop_orphaned_objects(Oid table);

// Call it before locking a maintained table against its folds. Their writers wait for it while they
// hold the sources, so the sources must come first. Does nothing for any other relation.
void lock_sources_of_table(Oid relid);

// The server has refreshed a holder itself, because the library was not loaded in time.
void empty_holder(Oid holder);

}  // namespace livemv
