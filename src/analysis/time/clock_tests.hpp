// Where a query compares its rows with the transaction's clock, as in at > now() - interval '1
// hour'. Such a test changes its answer for a row only when the clock passes some point.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// Whether the tree has now(), CURRENT_DATE or the like, at any level.
bool reads_clock(const void* tree);

// A copy in which those are taken from `time`, a timestamptz.
Node* with_clock(const void* tree, const Node* time);

// The innermost test around each use of the clock. None if some use is in no test, or if an
// aggregate or a window function stands between the two.
std::optional<List*> clock_tests(const void* tree);

// The first such use, or null.
Node* untested_clock(const void* tree);

// The largest expressions in a tree that read the clock and no row. Nothing else in it can tell
// two times apart.
List* clock_readings(const void* tree);

// A test gives another answer for a row at two times only if the row's `value` lies between what
// `bound`, which is a reading, is at those times.
struct Crossing {
  Node* value;
  Node* bound;
};
std::optional<Crossing> crossing_of(const Node* test);

}  // namespace livemv
