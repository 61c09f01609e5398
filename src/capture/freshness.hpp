// Whether a live view's stored rows are right in a snapshot.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// From best to worst.
enum class Standing {
  fresh,    // the stored rows equal the definition
  pending,  // the stored rows plus the pending changes do
  stale,    // only the definition can tell
};

struct Freshness {
  Standing standing = Standing::fresh;
  const char* reason = nullptr;  // when not fresh; holds no data
  // When the oldest change that is not folded was made, through every view upstream. Unset when
  // fresh, and when no bound can be given, in which case max_staleness does not excuse the view.
  std::optional<TimestampTz> since;
  bool only_by_clock = false;  // it is pending only because its clock is not the transaction's
  bool own_changes = false;    // this transaction's writes are among those not folded
  bool keys_hold = true;       // no write may have broken a foreign key among the sources
};

// Runs no definition, writes nothing and waits for no lock. The caller holds a lock on the view.
// A view whose definition is unstable or reads a foreign table is stale since its last refresh.
// So is one whose rows drift, as that refresh found.
Freshness freshness(const LiveView& view, Snapshot snapshot);

// The same, leaving out the views upstream and whatever can change with no write.
Freshness own_freshness(const LiveView& view, Snapshot snapshot);

// What the journal holds, for livemv.status and the background worker.
struct Backlog {
  std::optional<TimestampTz> refreshed_at;  // when it was last recomputed
  std::optional<TimestampTz> failed_at;
  const char* last_error = nullptr;  // may hold data: for the view's owner alone
};
Backlog backlog(const LiveView& view, Snapshot snapshot);

// The changes that are logged for the view and not folded. None if the log is locked.
std::optional<uint64> count_logged(const LiveView& view, Snapshot snapshot);

// The fingerprint of the definition as it was last recomputed. It waits for no lock.
std::optional<uint64> recorded_fingerprint(const LiveView& view);

// Records the present fingerprint, if the recorded one is `from`. The caller has accounted for the
// difference, and keeps refreshes away.
bool carry_refresh_over(const LiveView& view, uint64 from);

// Notes an error for livemv.status, until the view is next brought up to date.
void record_failure(const LiveView& view, const char* message);

}  // namespace livemv
