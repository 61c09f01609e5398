// Counters for livemv.status and for budgets, in shared memory. Correctness needs none of them.
#pragma once

#include "pg/server.hpp"

namespace livemv {

enum class Counter {
  rewrites,
  reads,
  folds,
  fold_microseconds,
  rows_written,
  recomputations,
  collisions,
  announced_position,  // of its feed
  shards_state,        // the hash of what every Citus node was last told of it
  shards_checked_at,
  // These are kept by pace.hpp.
  pending_changes,
  pending_bytes,
  recomputation_time,
  strikes,
  writers_rest_until,
  writers_rest_for,
  slow_read_time,
  slow_read_until,
  slow_narrowed_read_time,
  slow_narrowed_read_until,
  worker_rests_until
};

// Cheap, and never fails. Does nothing where the library is not preloaded.
void count(Oid view, Counter counter, uint64 amount = 1);

void set_counter(Oid view, Counter counter, uint64 value);

// Since the server started. None where the library is not preloaded.
std::optional<uint64> counted(Oid view, Counter counter);

// Frees the counters of one view of this database, or of a whole database.
void forget_counters(Oid view);
void forget_database_counters(Oid database);

// The same in every process, and different after each start or crash of the server. None where the
// library is not preloaded.
std::optional<uint64> server_incarnation();

// Asks for the shared memory, while the library is being preloaded.
void install_statistics();

}  // namespace livemv
