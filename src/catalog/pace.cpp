#include "catalog/pace.hpp"
#include "catalog/statistics.hpp"

namespace livemv {
namespace {

uint64 value_of(Oid view, Counter counter) { return counted(view, counter).value_or(0); }

TimestampTz time_of(Oid view, Counter counter) {
  return static_cast<TimestampTz>(value_of(view, counter));
}

// No rest is longer than a minute, unless the work itself was.
void rest(Oid view, Counter until, int64 spent, int64 factor) {
  const int64 length = std::min(spent * factor, std::max(spent, USECS_PER_MINUTE));
  set_counter(view, until, GetCurrentTimestamp() + length);
}

struct SlowRead {
  Counter time;
  Counter until;
};

SlowRead slow_read(bool narrowed) {
  return narrowed ? SlowRead{Counter::slow_narrowed_read_time, Counter::slow_narrowed_read_until}
                  : SlowRead{Counter::slow_read_time, Counter::slow_read_until};
}

}  // namespace

const char* describe(Lag lag) {
  switch (lag) {
    case Lag::busy:
      return "a refresh or DDL held a lock that a fold needed";
    case Lag::slow:
      return "a fold passed fold_timeout";
    case Lag::hurried:
      return "a writer was close to its own timeout";
    case Lag::failed:
      return "a fold failed";
    case Lag::two_phase:
      return "a writer committed in two phases";
    case Lag::serializable:
      return "a writer was SERIALIZABLE";
    case Lag::too_many_views:
      return "a commit changed more views than max_locks_per_transaction lets it fold";
    case Lag::out_of_time:
      return "a commit had spent its time on other views";
    case Lag::crowded:
      return "a busy writer left its folds to the worker";
    case Lag::unloaded:
      return "a new connection had yet to load its table's many views";
    case Lag::new_label:
      return "an enum got a new label";
    case Lag::members:
      return "a partition or a member of a union has come or gone";
    case Lag::contended:
      return "another transaction was folding it";
    case Lag::dear:
      return "a fold costs more than a commit may spend";
    case Lag::long_log:
      return "its log is too long for a writer to fold";
    case Lag::deferred:
      break;
  }
  return "changes are waiting to be folded";
}

PendingTotals pending_totals(Oid view) {
  return {value_of(view, Counter::pending_changes), value_of(view, Counter::pending_bytes)};
}

void add_pending(Oid view, PendingTotals logged) {
  count(view, Counter::pending_changes, logged.changes);
  count(view, Counter::pending_bytes, logged.bytes);
}

void clear_pending(Oid view) {
  set_counter(view, Counter::pending_changes, 0);
  set_counter(view, Counter::pending_bytes, 0);
  for (const bool narrowed : {false, true}) set_counter(view, slow_read(narrowed).until, 0);
}

int64 recomputation_time(Oid view) { return time_of(view, Counter::recomputation_time); }

void note_recomputation(Oid view, int64 spent) {
  count(view, Counter::recomputations);
  set_counter(view, Counter::recomputation_time, std::max<int64>(spent, 0));
}

void rest_writers(Oid view, Lag why, int64 spent) {
  rest(view, Counter::writers_rest_until, spent,
       int64{10} << std::min<uint64>(value_of(view, Counter::strikes), 16));
  set_counter(view, Counter::writers_rest_for, static_cast<uint64>(why));
  count(view, Counter::strikes);
}

std::optional<Lag> why_writers_rest(Oid view) {
  const TimestampTz until = time_of(view, Counter::writers_rest_until);
  if (until == 0 || until <= GetCurrentTimestamp()) return std::nullopt;
  return static_cast<Lag>(value_of(view, Counter::writers_rest_for));
}

void end_writers_rest(Oid view) {
  if (value_of(view, Counter::strikes) == 0) return;
  set_counter(view, Counter::strikes, 0);
  set_counter(view, Counter::writers_rest_until, 0);
}

void rest_worker(Oid view, int64 spent) { rest(view, Counter::worker_rests_until, spent, 4); }

TimestampTz worker_rests_until(Oid view) { return time_of(view, Counter::worker_rests_until); }

void note_slow_compensation(Oid view, bool narrowed, int64 spent) {
  set_counter(view, slow_read(narrowed).time, spent);
  rest(view, slow_read(narrowed).until, spent, 20);
}

int64 recent_compensation_time(Oid view, bool narrowed) {
  const TimestampTz until = time_of(view, slow_read(narrowed).until);
  return until != 0 && until > GetCurrentTimestamp() ? time_of(view, slow_read(narrowed).time) : 0;
}

}  // namespace livemv
