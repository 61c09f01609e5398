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

// Whether it calls TimescaleDB's time_bucket with an interval and a date or a time, by position.
bool is_time_bucket(const FuncExpr* call);

// Whether it is contrib's unaccent(), which is STABLE only because it reads a dictionary.
bool is_unaccent(Oid function);

// TimescaleDB's queries skip the rows that a hypertable holds itself, even while it has no chunk.
bool is_hypertable(const FormData_pg_class& table);
// The relation that is invalidated when a table becomes one. The table itself may not be.
std::optional<Oid> key_of_hypertables();

// Whether TimescaleDB keeps some chunk's compressed rows in this table.
bool holds_compressed_rows(Oid table);
bool has_compressed_rows(Oid chunk);
// If the table holds a chunk's compressed rows, that chunk. It is invalid if TimescaleDB's catalog
// does not say which.
std::optional<Oid> chunk_compressed_into(Oid table);

// Whether this process's queries skip compressed rows: TimescaleDB is installed, but is not loaded
// or is turned off.
bool skips_compressed_rows();
// Whether the answer to that may have changed since it was last given.
bool compressed_reads_changed();
bool may_affect_compressed_reads(const char* setting);

bool is_citus_preloaded();
// A distributed, reference or local table of Citus's, whose rows are in its shards.
bool is_citus_table(Oid table);

// Citus refuses to distribute a table with triggers, and copies those of other tables, unless they
// are marked as internal.
bool needs_internal_triggers();

// Citus prints such a query as SQL, which is safe only for a tree that the parser made.
bool names_citus_table(const Query* query);
// For any other tree, before it is planned.
void refuse_citus_tables(const Query* query);

// Whether Citus runs the plan. It then plans each read of a local relation as a statement of its
// own.
bool is_distributed(const Plan* plan);

// Whether creating this extension changes any of these answers.
bool changes_capture(std::string_view extension);

}  // namespace livemv
