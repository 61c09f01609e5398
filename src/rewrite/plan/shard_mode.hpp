// Citus does not pass settings on to its nodes. So where livemv.rewrite is not `on`, a query's
// Citus tables get an alias that says so to the node which plans it:
//     FROM orders_102008 AS livemv_rewrite_off
// An alias changes no plan, and fails on no node that lacks the extension.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// Runs `plan` under the mode that the query has come with, and adds the one that it must pass on.
void with_shard_mode(Query* query, FunctionRef<void()> plan);

}  // namespace livemv
