// COPY table TO is how a backup reads a maintained table, so it does not fail for being stale.
#pragma once

#include "catalog/live_view.hpp"
#include "pg/utility_hook.hpp"

namespace livemv {

// Runs any COPY. One from a maintained table gets the right rows, even if on_stale is "error". If
// the table is out of order and its query fails, the COPY gets the stored rows and a warning.
void run_copy(PlannedStmt* plan, NextUtility next);

// What a read by name gets if the view is stale.
OnStale on_stale_for_reader(const LiveView& view);

}  // namespace livemv
