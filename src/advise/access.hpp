// How a query would reach the rows of a view that does not exist, and so has no index to plan with.
#pragma once

#include "advise/estimate.hpp"

namespace livemv::advise {

// Bit i stands for a sketch's output i: its keys, and then its GROUPING().
using KeySet = uint64;

struct Access {
  Cost fetching = 0;  // to add to the cost of the plan
  KeySet indexed = 0;
};

// Tells a substitute how many rows each of its reads of the view gets: those of its grouping set,
// or those that an index on one key would find, where a condition gives that key's value.
Access plan_access(Query* substitute, const Sketch& sketch, const Size& size);

}  // namespace livemv::advise
