// Follows the SQL commands that bear on sharded views.
#pragma once

#include "pg/utility_hook.hpp"

namespace livemv {

// Runs any command. A user's own is followed by the nodes.
//
// To change how a table is distributed or stored, Citus drops it with its materialized views, and
// creates those again without their indexes. A view that comes back in that way is made live again.
void run_beside_shards(PlannedStmt* plan, ProcessUtilityContext context, NextUtility next);

// For each relation that is about to be dropped.
void remember_if_options_index(Oid relid);

}  // namespace livemv
