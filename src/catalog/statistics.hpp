// Counters for livemv.status, in shared memory. Correctness needs none of them.
#pragma once

#include "pg/server.hpp"

namespace livemv {

enum class Counter { rewrites, folds, fold_microseconds, rows_written, recomputations, collisions };

// Cheap, and never fails. Does nothing where the library is not preloaded.
void count(Oid view, Counter counter, uint64 amount = 1);

}  // namespace livemv
