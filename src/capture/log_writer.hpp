// Moves a committing transaction's changes to the log.
#pragma once

#include "capture/journal.hpp"
#include "capture/log.hpp"

namespace livemv {

// Why a marker would do as well for the view, or null: it has one already, or its log would cost
// more than a recomputation.
const char* why_not_log(const LiveView& view, const Journal& journal);

// Writes each table's changes once for all of these views. The caller then settles their debts.
void log_own_changes(const Log& log, const Map<Oid, Lag>& views);

}  // namespace livemv
