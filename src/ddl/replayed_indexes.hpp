// Schema tools save a materialized view's indexes, ours among them, and create them again on a view
// that may have another definition. A restore does the same. The options index makes that view
// live, and the background worker or the next refresh makes whatever else it needs.
#pragma once

#include "pg/utility_hook.hpp"

namespace livemv {

// Runs any command, but skips a CREATE INDEX whose work livemv does by itself.
void run_replayed_index(PlannedStmt* plan, NextUtility next);

}  // namespace livemv
