#pragma once

#include "pg/function_ref.hpp"
#include "pg/server.hpp"

namespace livemv {

// Visits every row of a table scan, and ends the scan.
void drain_scan(TableScanDesc scan, FunctionRef<void(TupleTableSlot*)> visit);

IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int key_count);
// As index_getnext_slot, and says where the index points: at the start of the row's versions.
bool next_indexed_row(IndexScanDesc scan, ScanDirection direction, TupleTableSlot* row,
                      ItemPointerData& indexed_tid);

// Finds a table's rows by the leading int4 columns of a B-tree. After an ERROR the resource owner
// releases what the destructor would have.
class IndexProbe {
 public:
  IndexProbe(Relation table, Relation index, Snapshot snapshot)
      : table_(table),
        index_(index),
        snapshot_(snapshot),
        slot_(table_slot_create(table, nullptr)) {}
  ~IndexProbe();
  IndexProbe(const IndexProbe&) = delete;
  IndexProbe& operator=(const IndexProbe&) = delete;

  // Visits matching rows in the index's order, for as long as `visit` returns true. `strategy`
  // compares the first column; a second one must be equal.
  void find(std::span<const int32> key, FunctionRef<bool(TupleTableSlot*)> visit,
            StrategyNumber strategy = BTEqualStrategyNumber);

  // Where the index points, for the row that is being visited.
  ItemPointerData indexed_tid() const { return indexed_tid_; }

 private:
  void end_scan();

  Relation table_;
  Relation index_;
  Snapshot snapshot_;
  TupleTableSlot* slot_;
  MemoryContext context_ = CurrentMemoryContext;
  IndexScanDesc scan_ = nullptr;
  ItemPointerData indexed_tid_{};
};

}  // namespace livemv
