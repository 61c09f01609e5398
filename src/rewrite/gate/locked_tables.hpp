#pragma once

#include "pg/server.hpp"

namespace livemv {

// Only stored rows can be locked. So a maintained table that is behind is folded before a statement
// locks its rows, as the check of a foreign key does, and the statement's snapshot then sees that.
void fold_locked_tables(QueryDesc* query, int flags);

// A plan does not show which end of a foreign key it checks, so the query is kept with it. The
// first returns null for any other query, and is called before the planner changes it.
Query* copy_if_key_check(const Query* query);
void keep_key_check(PlannedStmt* plan, Query* check);

}  // namespace livemv
