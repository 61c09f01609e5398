// Looks at, and prepares, a statement as the planner receives it.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// Visits the range table entries at every level. It enters expressions only where a query has
// sublinks, because it runs for every statement that is planned.
void for_each_entry(const Query* query, FunctionRef<void(RangeTblEntry*)> visit);

// Whether the planner might replace this function in FROM by its body.
bool may_be_inlined(const RangeTblEntry* entry);

// Does that in place, as the planner would, so that the views which the bodies read can be seen.
void inline_functions(Query* query, ParamListInfo parameters);

// The statement with constants for the parameters whose values a custom plan may assume.
const Query* bind_parameters(const Query* query, ParamListInfo parameters);

// The functions that a statement calls and that PUBLIC may be unable to execute.
List* restricted_functions(const Query* query);

}  // namespace livemv
