// Runs a plan from start to end, the same way on every server version.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/server.hpp"

namespace livemv {

// Under the active snapshot, with no parameters.
QueryDesc* describe_execution(PlannedStmt* plan, const char* text, DestReceiver* receiver,
                              QueryEnvironment* environment = nullptr);
void run_to_end(QueryDesc* query);
void end_execution(QueryDesc* query);

// All of the above, around ExecutorStart.
void execute(PlannedStmt* plan, const char* text, DestReceiver* receiver,
             QueryEnvironment* environment);
void for_each_result(PlannedStmt* plan, FunctionRef<void(TupleTableSlot*)> visit);

// A copy of a SELECT with its relations locked, its views expanded and the current role's policies.
Query* rewritten(const Query* select);

}  // namespace livemv
