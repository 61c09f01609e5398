#pragma once

#include "pg/function_ref.hpp"
#include "pg/server.hpp"

namespace livemv {

// Runs `work` so that touching a foreign table raises an error. Folds run after a foreign data
// wrapper's own pre-commit work. postgres_fdw would find a remote transaction still open once ours
// had committed, and that is a PANIC.
void without_foreign_tables(FunctionRef<void()> work);

// The hooks call these for a table that is planned or truncated, and for those of an execution or a
// COPY. A wrapper may connect even to get its estimates.
void refuse_if_foreign(Oid relid);
void refuse_foreign_entries(const List* range_table);

}  // namespace livemv
