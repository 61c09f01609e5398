#pragma once

#include "refresh/diff.hpp"
#include "refresh/sink.hpp"

namespace livemv {

struct ParallelOutcome {
  Vector<Spool*> spools;  // the caller closes them, and then detaches the segment
  dsm_segment* segment;
  int workers;
};

// How many workers are worth starting to scan and diff the view's stored rows.
int workers_for_diff(Relation view);

// Runs the plan and diffs its rows against the stored ones. `bytes` estimates the computed images.
ParallelOutcome diff_in_parallel(const Fill& fill, const FillPlan& plan, Relation view,
                                 double bytes);

}  // namespace livemv
