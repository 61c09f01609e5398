// A restore may bring a maintained table's rows after its schema, when its triggers refuse writes.
#pragma once

#include "catalog/options.hpp"
#include "pg/utility_hook.hpp"

namespace livemv {

// Records whether a table is empty, and so expects a COPY, once its options index has been
// restored. Stores the enrollment.
void expect_load_if_empty(Oid table, Enrollment& enrollment);

// The REFRESH of the table's holder, which ends a restore, calls this. If the sources have rows by
// then, the data has arrived, and no COPY is to come.
void end_restore_of(Oid table);

// Whether the one COPY that the table expects is running.
bool is_being_loaded(Oid table);

// Runs any command, and lets that COPY through.
void run_table_load(PlannedStmt* plan, NextUtility next);

}  // namespace livemv
