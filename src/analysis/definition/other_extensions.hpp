// All that livemv knows of how other extensions keep rows where its triggers do not see them.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

// Whether the relation's rows can change with no trigger firing. It is then like a foreign table,
// and gets no trigger of ours.
bool hides_writes(const FormData_pg_class& relation);

// Whether that is so when a definition names the table, and not its parent. TimescaleDB asks only
// the hypertable for triggers before it takes a shortcut in a chunk.
bool may_be_chunk(const FormData_pg_class& relation);

// If the table holds a chunk's compressed rows, that chunk. It is invalid if TimescaleDB's catalog
// does not say which.
std::optional<Oid> chunk_compressed_into(Oid table);

// Whether this process's queries skip compressed rows: TimescaleDB is installed, but is not loaded
// or is turned off.
bool skips_compressed_rows();
// Whether the answer to that may have changed since it was last given.
bool compressed_reads_changed();

// Citus refuses to distribute a table with triggers, and copies those of other tables, unless they
// are marked as internal.
bool needs_internal_triggers();

// Whether Citus runs the plan. It then plans each read of a local relation as a statement of its
// own.
bool is_distributed(const Plan* plan);

// Whether creating this extension changes any of these answers.
bool changes_capture(std::string_view extension);

}  // namespace livemv
