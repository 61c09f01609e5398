// The one way into the server's planner for the queries that livemv makes.
//
// Other extensions set up state in their planner hooks that their path hooks need, and such a hook
// may be outside ours. So every plan is made through planner(), with a mark for our hook.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// The plan reads the relations that the query names: nothing is substituted, and nothing is left
// for the gate to decide. The planner scribbles on the query.
PlannedStmt* plan_verbatim(Query* query, const char* text = nullptr, int cursor_options = 0,
                           ParamListInfo parameters = nullptr);

// For the planner hook: whether the call came from plan_verbatim. It takes the mark off.
bool take_verbatim_mark(int& cursor_options);

}  // namespace livemv
