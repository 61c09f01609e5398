// A number for the state of a database's catalogs, so that connections can share what they have
// read from them. It changes with whatever `watch` would report, before any other connection can
// hear of it or get a lock that its transaction held. It may also change for no reason.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// There is none while a change is being committed, in a transaction that may have made one, and
// where the library is not preloaded. Accept invalidations after this, and then read the catalogs.
std::optional<uint64> catalog_version();

// For the hooks.
void install_catalog_version();
void announce_own_catalog_changes(XactEvent event);
// What was prepared may have changed anything.
void announce_commit_of_prepared();

}  // namespace livemv
