#pragma once

#include "advise/sketch.hpp"

namespace livemv::advise {

// A view of the statement as it is written, for one that no grouping helps. None if it is a lookup,
// or has parameters.
std::optional<Sketch> verbatim_sketch(const Statement& statement);

}  // namespace livemv::advise
