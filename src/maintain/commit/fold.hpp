#pragma once

#include "maintain/maintain.hpp"

namespace livemv {

// What is written for a view is computed in the latest snapshot, at every isolation level.
void push_latest_snapshot();
// Lets the active snapshot see what this transaction has written since it was taken.
void see_own_writes();
// Keeps this transaction's snapshots that are older than the active one from trusting the view.
void note_latest_snapshot(const LiveView& view);

enum class Fold {
  changes,  // the pending ones; or recompute, if they do not tell the whole story
  recompute,
};

constexpr int too_dear = MAKE_SQLSTATE('5', '3', 'L', '0', '1');

struct FoldRequest {
  Fold what = Fold::changes;
  // How a materialized view's own rows are recomputed. A writer leaves it unset, and gets a merge
  // that starts no worker.
  std::optional<Method> method;
  // If not, a fold that comes to recomputing the view or a stage raises `too_dear`.
  bool may_recompute = true;
  // The view's clock is set to the transaction's, as a recomputation always does.
  bool ticks = false;
  // The view's position moves even if the log has nothing for it.
  bool passes_log = false;
  // If not, a busy lock is an error, except in the writes to a table that can reject rows.
  bool waits = true;
  // A recomputation runs the definition as it is written, and no stage.
  bool as_written = false;
};

// ACCESS SHARE on all that the definition reads.
void lock_relations_read_by(const LiveView& view);

// Brings the stored rows up to the latest snapshot. The caller holds the locks.
Refreshed fold(const LiveView& view, const FoldRequest& request);

// Whether the definition might succeed where a fold of changes raised this error.
bool is_worth_recomputing_after(const LiveView& view, const ErrorData* error);

}  // namespace livemv
