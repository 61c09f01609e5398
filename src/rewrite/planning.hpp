#pragma once

#include "rewrite/alternatives.hpp"

namespace livemv {

// The plan of the statement as written. If the statement reads a live view or could read one, the
// plan carries Routes, and the gate may run another in its place.
PlannedStmt* plan_statement(Query* query, const PlanRequest& request);

}  // namespace livemv
