// A view's rows drift if they depend on more than its sources, in a way that analysis cannot see:
// a function reads a table, or a source's text says 'now' where a time is parsed. Whatever computes
// rows for a view watches for both.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// For the hooks on the start and the end of every execution.
void watch_execution(const QueryDesc* query, int flags);
void end_watched_execution(QueryDesc* query, ExecutorEnd_hook_type end);

// Whether there is anything to watch for. An unstable view is never fresh anyway.
bool may_drift(const LiveView& view);

// Runs `work` within as_owner, and raises an error if what it computed would drift.
void refusing_drift(FunctionRef<void()> work);

// Runs `work` in a subtransaction. If refusing_drift stops it, this rolls back and says why.
// Otherwise it returns null, or passes the error on.
const char* drift_in(FunctionRef<void()> work);

}  // namespace livemv
