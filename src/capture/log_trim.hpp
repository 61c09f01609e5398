// Moves views past the log rows that they have, and deletes the rows that no view needs.
#pragma once

#include "capture/journal.hpp"

namespace livemv {

// The view's stored rows now include every log row that the active snapshot sees. The caller holds
// its fold lock.
void pass_log(const LiveView& view, const Journal& journal);

// Whether the view has nothing pending, but each look at its log steps over many rows of others.
bool trails_log(const LiveView& view);

enum class Sweep {
  quick,  // a run of rows that are needed ends the turn of their source
  whole,
};

// Deletes what folds have left, in the active snapshot: rows that two views passed at the same
// time, and those of views that are gone or, if the worker asks, have a marker.
void sweep_log(Sweep sweep);

}  // namespace livemv
