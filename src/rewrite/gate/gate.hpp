// Chooses, as an execution starts, which of a statement's plans is right for its snapshot.
#pragma once

#include "rewrite/gate/gate_decision.hpp"

namespace livemv {

// Decides, and points the QueryDesc at the plan to run. Null, and nothing done, for a plan without
// Routes. The decision must be given to accompany() or release().
GateDecision* pass_gate(QueryDesc* query, int flags);

// Calls pass_gate, starts the executor with `start`, and then calls accompany.
void start_through_gate(QueryDesc* query, int flags, ExecutorStart_hook_type start);

}  // namespace livemv
