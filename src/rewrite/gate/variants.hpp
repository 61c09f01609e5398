// Plans in which a view's entry has given way to an overlay or to its definition. Which of them an
// execution needs depends on its snapshot, so each is made on first use, and kept with the Routes.
#pragma once

#include "rewrite/gate/gate_decision.hpp"

namespace livemv {

// The plan that reads each view by the decision's route, with its locks held. `alternative` is null
// for the statement as written.
PlannedStmt* plan_for(Routes& routes, const Alternative* alternative, GateDecision& decision,
                      bool backwards);

// Whether the statement reads the view's system columns, or a sample of it.
bool needs_stored_rows(const Query* statement, Oid view);

// What that plan reads besides relations: overlays, computed rows, and the caller's own
// tuplestores.
QueryEnvironment* environment_for(const PlannedStmt* plan, const GateDecision& decision);

}  // namespace livemv
