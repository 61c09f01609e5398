// Moves a committing transaction's changes to the log.
#pragma once

#include "capture/journal.hpp"
#include "capture/log.hpp"

namespace livemv {

// Why a marker would do as well for the view, or null: it has one already, or its log would cost
// more than a recomputation.
const char* why_not_log(const LiveView& view, const Journal& journal);

// Whether the view's log is larger than its sources, so that recomputing it is the cheaper way.
bool has_outgrown_sources(const LiveView& view);

// Leaves in the crowd only the views that the commit would do nothing for but log. `why_leave` is
// asked about those that a writer might fold.
void thin_crowd(FunctionRef<std::optional<Lag>(Oid view)> why_leave);

// Writes each table's changes once for all of these views, and the crowd. The caller then settles
// their debts.
void log_own_changes(const Log& log, const Map<Oid, Lag>& views);

}  // namespace livemv
