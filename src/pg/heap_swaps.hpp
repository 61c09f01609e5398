// Finds the tables and materialized views to which this transaction has given another heap, whoever
// did it and however. A swap can change every row, and old snapshots see it at once.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/server.hpp"

namespace livemv {

// Visits each swap once, or again if the subtransaction that visited it was rolled back. It knows
// of those up to the last CommandCounterIncrement.
void take_heap_swaps(FunctionRef<void(Oid relid)> visit);

// The caller accounts for this table's swaps that have not been visited.
void forget_heap_swaps(Oid relid);

enum class Swaps {
  unknown,
  // A known swap keeps the rows for every snapshot, or the caller accounts for it.
  known,
};

// Says what kind of swaps `work` makes. take_heap_swaps leaves out the known ones. The innermost
// call decides.
void with_swaps(Swaps swaps, FunctionRef<void()> work);

// The hooks call the first of these as the library loads, and the second as a subtransaction
// aborts.
void watch_heap_swaps();
void roll_back_heap_swaps(SubTransactionId id);

}  // namespace livemv
