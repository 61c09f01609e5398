// Keeps every node of a Citus cluster in step with the coordinator's sharded views. A node that is
// out of step gives right answers more slowly, so none of this is transactional.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

enum class Filling { at_once, in_background };

// Runs a command, and then tells the nodes of the views that it has changed. The next statement may
// rely on that: it could alter a column that a shard's view had read.
void keeping_nodes_in_step(FunctionRef<void()> command, Filling filling = Filling::at_once);

// The background worker's part, for moved shards, nodes that were down and commands that were rolled
// back. Returns whether it should look again.
bool bring_nodes_in_step();

// Whether every node has been told of the view as it and the cluster are now.
bool are_nodes_in_step(const LiveView& view);

}  // namespace livemv
