// The background worker: one launcher, and workers for the databases that have work.
#pragma once

#include "pg/server.hpp"
#include "pg/utility_hook.hpp"

namespace livemv {

// Asks for shared memory and registers the launcher, while the library is being preloaded.
void install_worker();

// Runs any command, and first ends the workers that are in its way.
void run_beside_workers(PlannedStmt* statement, NextUtility next);

// Restarts a database's workers, once a transaction that changed one of our settings for it
// commits.
void restart_reconfigured_workers(XactEvent event);

}  // namespace livemv
