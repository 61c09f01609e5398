#pragma once

#include "advise/sketch.hpp"

namespace livemv::advise {

// Aggregates with no algebra make sets costly: a write recomputes a group of every set, or keeps
// each set's DISTINCT values.
enum class Merge { keys, sets, costly_sets };

// The host with what the guest has too, or none if the two cannot be one view in that way.
std::optional<Sketch> merge(const Sketch& host, const Sketch& guest, Merge how);

}  // namespace livemv::advise
