// The background worker: one launcher, and workers for the databases that have work.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// Does nothing unless the library is being preloaded.
void install_worker();

// A part of install_worker().
void install_database_commands();

}  // namespace livemv
