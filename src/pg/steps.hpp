// Counts work on query trees, so that a search can be bounded with no clock: the same work always
// takes the same steps. Visiting a node through pg/nodes.hpp is one step, and whoever has the
// server do other work adds an estimate of it.
//
// Nothing is stopped from outside. Code that may give up asks out_of_steps(), and then returns what
// it returns for "not proved" or "not found".
#pragma once

#include "pg/scoped.hpp"

namespace livemv {

// About how many steps an optimized build takes in a microsecond.
inline constexpr int64 microsecond = 25;

inline int64 steps_left = PG_INT64_MAX;

inline void take_steps(int64 count) { steps_left -= count; }
inline bool out_of_steps() { return steps_left < 0; }

// For work that cannot stop halfway. Takes the steps beforehand, and says whether there were
// enough.
inline bool can_take_steps(int64 count) {
  take_steps(count);
  return !out_of_steps();
}

// How often try_to_take_steps has refused.
inline uint64 steps_refused = 0;

// For work that the caller can do without. It gets the steps only if it leaves most for the rest.
inline bool try_to_take_steps(int64 count) {
  if (count <= steps_left / 4) return can_take_steps(count);
  ++steps_refused;
  return false;
}

// Returns the steps that `work` took. They do not count against an outer limit.
inline int64 with_step_limit(int64 limit, FunctionRef<void()> work) {
  int64 taken = 0;
  with_value(steps_left, limit, [&] {
    work();
    taken = limit - steps_left;
  });
  return taken;
}

// For work that must be finished, or that a cache spares the next statement.
inline void without_step_limit(FunctionRef<void()> work) { with_step_limit(PG_INT64_MAX, work); }

}  // namespace livemv
