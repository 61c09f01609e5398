// Keeps side relations small, and their statistics current, as a refresh fills them.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// Gives each stage's relation new, empty files. Old snapshots see that at once, so the caller must
// hold ACCESS EXCLUSIVE on the view, recompute it and start a generation.
void empty_stages(const LiveView& view);

// Rewrites the journal if it is bloated. Every snapshot goes on seeing the entries that it saw.
void compact_journal(const LiveView& view);

// These analyze a stage's relation, or each one, if it has more than doubled since the server last
// measured it.
void analyze_if_grown(const LiveView& view, Oid relid);
void analyze_grown_stages(const LiveView& view);

// Without its indexes and TOAST table. Zero if it is locked, or gone.
BlockNumber pages_of(Oid relid);

}  // namespace livemv
