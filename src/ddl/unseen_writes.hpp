// Changes to rows that fire no capture trigger, and that no catalog shows afterwards.
#pragma once

#include "pg/utility_hook.hpp"

namespace livemv {

// Outdates the views that such changes have reached since the last call. The hooks call it around
// each statement and at commit.
void notice_unseen_writes();

// Runs any command, and follows the heaps that it swaps.
void run_watching_writes(PlannedStmt* plan, NextUtility next);

// Follows a statement's writes to compressed rows. Its executor has started.
void follow_targets(const QueryDesc* query);

}  // namespace livemv
