// The refresh of any materialized view, live or plain, at a user's request.
#pragma once

#include "maintain/maintain.hpp"
#include "pg/utility_hook.hpp"

namespace livemv {

// Checks rights and takes locks. A plain view merges for `incremental`, and any view that is not
// populated swaps.
Refreshed refresh_view(Oid view, Method method);

// Outdates the live views that read this one, whose rows have changed in a way that capture does
// not see.
void outdate_readers(Oid view);

// Takes over REFRESH MATERIALIZED VIEW for live views, and under livemv.parallel_refresh for all.
void run_refresh_command(PlannedStmt* statement, NextUtility next, QueryCompletion* completion);

}  // namespace livemv
