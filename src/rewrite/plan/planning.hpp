#pragma once

#include "rewrite/plan/alternatives.hpp"

namespace livemv {

// The plan of the statement as written. If the statement reads a live view or could read one, the
// plan carries Routes, and the gate may run another in its place.
PlannedStmt* plan_statement(Query* query, const PlanRequest& request);

// For plan_verbatim. No gate sees this plan, so a function that reads a live view is not inlined:
// its body then passes the gate when it is called.
PlannedStmt* plan_without_routes(Query* query, const PlanRequest& request);

// Whether the planner must not inline this function, for that reason.
bool must_stay_a_call(Oid function);

}  // namespace livemv
