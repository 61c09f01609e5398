// A plan over a partitioned table locks every partition that it cannot prune, and their indexes.
// All connections share one table of locks, and any statement fails while that is full.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/memory.hpp"

namespace livemv {

struct LockBudget {
  size_t limit;
  Set<Oid> locked;
};

// Raises out_of_memory as soon as `work` has locked more partitions and indexes of partitions than
// the budget has left. Those that the transaction had locked already cost nothing.
void within_lock_budget(LockBudget& budget, FunctionRef<void()> work);

// The planner calls this for each relation, once it has locked it and its indexes.
void count_planned_locks(Oid relid, const RelOptInfo* relation);

// Counts a lock on a partition that the planner does not take.
void count_partition_lock(Oid relid);

}  // namespace livemv
