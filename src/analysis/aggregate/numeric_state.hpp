// How the states of sum(numeric) go through a SmallSum.
#pragma once

#include "analysis/aggregate/small_sum.hpp"

namespace livemv {

// As SmallSum::add, for a state that livemv.numeric_sum_lift made.
[[nodiscard]] bool add_lifted(SmallSum& sum, Datum state, int64 weight);
// The state of all that was added.
Datum lifted_total(const SmallSum& sum);

}  // namespace livemv
