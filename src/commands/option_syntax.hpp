#pragma once

#include "pg/utility_hook.hpp"

namespace livemv {

// Runs any command, and acts on livemv.* among the storage parameters of CREATE MATERIALIZED VIEW
// and of ALTER ... SET or RESET.
void run_with_our_options(PlannedStmt* statement, NextUtility next, QueryCompletion* completion);

}  // namespace livemv
