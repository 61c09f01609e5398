// Freshness for foreign tables, and others whose writes no trigger sees: a function says which
// version each is at.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// A text that differs whenever the version of one of the view's foreign tables does. None if one
// is not tracked, or its function fails, waits for a lock or returns NULL, and in parallel mode.
std::optional<const char*> source_versions(const LiveView& view);

// From now on the function, which takes no argument or the table's regclass, runs as the current
// role and under the current search_path. An invalid function ends the tracking.
void track_source(Oid table, Oid function);

}  // namespace livemv
