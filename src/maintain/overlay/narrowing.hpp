#pragma once

#include "maintain/program.hpp"
#include "maintain/stages/filter.hpp"

namespace livemv {

// Returns a filter for each input. The view's rows that pass `wanted` depend only on the inputs'
// rows that pass theirs.
Vector<DeltaFilter> narrow_inputs(const Program& program, const DeltaFilter& wanted);

}  // namespace livemv
