// The commands that need care while a source is suspended.
#pragma once

#include "pg/utility_hook.hpp"

namespace livemv {

// Runs any command. Suspended definitions follow a rename, and a first REFRESH may be put off.
void run_beside_suspensions(PlannedStmt* statement, NextUtility next);

}  // namespace livemv
