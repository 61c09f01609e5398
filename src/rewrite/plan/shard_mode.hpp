// Citus does not pass settings on to its nodes. So where livemv.rewrite is not `on`, a query on
// Citus tables gets a condition that is always true, and that says so to the node which plans it:
//     current_setting('livemv.rewrite_is_off', true) IS NULL
// It is made of built-in parts, so that it fails on no node that lacks the extension.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// Runs `plan` under the mode that the query has come with, and adds the one that it must pass on.
void with_shard_mode(Query* query, FunctionRef<void()> plan);

}  // namespace livemv
