// What a live view can do. This is decided once, as the view is loaded, from its definition, its
// options and its state. Only livemv.paused is left to the callers, since it changes with no DDL.
#pragma once

#include "catalog/options.hpp"

namespace livemv {

struct LiveView;

struct Abilities {
  // The mode that it acts in. That is its option's, unless `auto` has only one choice.
  Maintenance mode = Maintenance::manual;
  // It is populated and has its journal. Any other view is being restored, or was emptied.
  bool is_running = false;
  // Its result changes only by writes that capture sees.
  bool follows_writes = false;
  // It is kept by a program of stages. Any other view is refreshed from its definition alone.
  bool has_stages = false;
  // Its changes are recorded, and so can be logged, folded and compensated. Any other view gets a
  // marker for each write.
  bool takes_changes = false;
  // That is so, or will be again once it no longer awaits a partition. Its changes are logged
  // meanwhile.
  bool logs_changes = false;
  // A writer may bring it up to date as it commits.
  bool writers_fold = false;
  // The background worker brings it up to date.
  bool worker_folds = false;
  // It is enough for a writer to add rows to the log, and that can fail only where the write would.
  bool needs_only_log = false;
  // Each placement of its Citus tables has a live view in its stead, and a read by name runs the
  // definition. See shards/README.md.
  bool is_sharded = false;
  // Why it never stands in for its sources, or null. Trust and the candidate set are not part of
  // it.
  const char* never_substituted = nullptr;
};

Abilities abilities_of(const LiveView& view);

// Whether the log can run out of space while the view's sources still have some.
bool has_source_elsewhere(const LiveView& view);

}  // namespace livemv
