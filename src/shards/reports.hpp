// status, verify and explain_rewrite for a sharded view, gathered from every node.
#pragma once

#include "catalog/live_view.hpp"
#include "rewrite/plan/explain_rewrite.hpp"

namespace livemv {

// The worst of the shard views' states, and the sums of their counters. Times are in microseconds.
struct ShardStatus {
  const char* stale_reason;  // null if all are fresh
  const char* strategy;
  const char* last_error;
  std::optional<int64> lag, pending, rewrites, failed_at, refreshed_at, folds, fold_time,
      rows_written, recomputations, collisions, storage_bytes;
};
ShardStatus status_of_shards(const LiveView& view);

// Raises an error if a node does not answer. The caller has checked rights.
int64 verify_shards(const LiveView& view);

// Replaces the verdicts on sharded views by what the nodes say of the statement's fragments.
void explain_on_shards(const char* statement, Vector<ViewVerdict>& verdicts);

}  // namespace livemv
