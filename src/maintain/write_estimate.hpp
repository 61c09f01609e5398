#pragma once

#include "maintain/maintain.hpp"
#include "maintain/program.hpp"

namespace livemv {

// One for each of the program's sources.
Vector<WriteEstimate> estimate_writes(const Program& program);

}  // namespace livemv
