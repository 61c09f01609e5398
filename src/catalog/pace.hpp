// What each view has pending and what its folds have cost, as all connections have measured it.
//
// Writers, readers and the worker decide from these figures whether to try some work. They are in
// shared memory, and may be a little off. A restart and a standby have none. Then the work is
// tried, and its deadline ends it.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// Why a writer left its changes to be folded later. Log rows store it.
enum class Lag : uint32 {
  deferred,
  busy,
  slow,
  hurried,
  failed,
  two_phase,
  serializable,
  too_many_views,
  new_label,
  members,  // as Debt::moves_members
  contended,
  dear,
  long_log,
  out_of_time,
  crowded,
  unloaded,
};
const char* describe(Lag lag);

struct PendingTotals {
  uint64 changes;
  uint64 bytes;
};
PendingTotals pending_totals(Oid view);
void add_pending(Oid view, PendingTotals logged);
void clear_pending(Oid view);

// In microseconds, like every time here. Zero if it is not known.
int64 recomputation_time(Oid view);
void note_recomputation(Oid view, int64 spent);

// A writer's fold came to nothing, or took too long. Writers then leave the view alone for ten
// times as long, and for twice as long again each time that it happens in a row.
void rest_writers(Oid view, Lag why, int64 spent);
std::optional<Lag> why_writers_rest(Oid view);
// A writer has folded in time.
void end_writers_rest(Oid view);

// After a dear fold the worker rests for four times as long.
void rest_worker(Oid view, int64 spent);
TimestampTz worker_rests_until(Oid view);

// A reader has spent so long on compensating, with a result or without. That is remembered for
// twenty times as long, or until the next fold. It is zero otherwise. Reads with conditions
// are remembered apart, since a slow read of the whole view says little of them.
void note_slow_compensation(Oid view, bool narrowed, int64 spent);
int64 recent_compensation_time(Oid view, bool narrowed);

}  // namespace livemv
