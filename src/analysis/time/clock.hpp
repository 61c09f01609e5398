// Times that follow from the transaction's clock, such as now() - interval '7 days'.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// Whether it is a constant interval of at most some centuries.
bool is_short_interval(const Node* expr);

// Whether it is the transaction's timestamp, moved by constants and by no more than some centuries.
// Such a time is finite, never null, the same throughout a statement, and raises no error.
bool is_near_now(const Node* expr);

// The earliest and the latest that a constant time can be, or one that is moved from a constant or
// from the clock. None for any other expression.
std::optional<std::pair<int64, int64>> range_of_time(const Node* expr);

}  // namespace livemv
