// A function in a definition can reach anything that SQL can, whatever it is declared to be. But a
// fold cannot survive a refresh of its view, or a new change to its sources, in its middle.
#pragma once

#include "pg/function_ref.hpp"

namespace livemv {

// Lifts the two refusals below, for work inside as_owner that evaluates no definition.
void outside_definition(FunctionRef<void()> work);

// Each raises an error inside a definition.
void refuse_call_in_definition(const char* function);
void refuse_write_in_definition(Relation source);

}  // namespace livemv
