// Keeps every node of a Citus cluster in step with the coordinator's sharded views. A node that is
// out of step computes the same rows more slowly, so none of this is transactional.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// When the shards' new views get their rows. `after_commit` also puts off making them.
enum class Filling { at_once, in_background, after_commit };

// Runs a command, and then tells the nodes of the views that it has changed. If its transaction may
// go on, the nodes only lose views and rights now, and gain theirs from the background worker.
void keeping_nodes_in_step(FunctionRef<void()> command, Filling filling = Filling::at_once);

// The background worker's part, for moved shards, nodes that were down and commands that were
// rolled back. Returns whether it should look again.
bool bring_nodes_in_step();

// Whether every node has been told of the view as it and the cluster are now.
bool are_nodes_in_step(const LiveView& view);

}  // namespace livemv
