#pragma once

#include "pg/function_ref.hpp"
#include "pg/server.hpp"

namespace livemv {

// Finds a table's rows by the leading int4 columns of a B-tree. After an ERROR the resource owner
// releases what the destructor would have.
class IndexProbe {
 public:
  IndexProbe(Relation table, Relation index, Snapshot snapshot);
  ~IndexProbe();
  IndexProbe(const IndexProbe&) = delete;
  IndexProbe& operator=(const IndexProbe&) = delete;

  // Visits matching rows in the index's order, for as long as `visit` returns true. `strategy`
  // compares the first column; a second one must be equal.
  void find(std::span<const int32> key, FunctionRef<bool(TupleTableSlot*)> visit,
            StrategyNumber strategy = BTEqualStrategyNumber);

 private:
  void end_scan();

  Relation table_;
  Relation index_;
  Snapshot snapshot_;
  TupleTableSlot* slot_;
  MemoryContext context_ = CurrentMemoryContext;
  IndexScanDesc scan_ = nullptr;
};

}  // namespace livemv
