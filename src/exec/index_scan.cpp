#include "exec/index_scan.hpp"

#include "pg/memory.hpp"

namespace livemv {

void drain_scan(TableScanDesc scan, FunctionRef<void(TupleTableSlot*)> visit) {
  TupleTableSlot* row = table_slot_create(scan->rs_rd, nullptr);
  while (table_scan_getnextslot(scan, ForwardScanDirection, row)) {
    CHECK_FOR_INTERRUPTS();
    visit(row);
  }
  ExecDropSingleTupleTableSlot(row);
  table_endscan(scan);
}

IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int key_count) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, key_count, 0);
#else
  return index_beginscan(table, index, snapshot, key_count, 0);
#endif
}

bool next_indexed_row(IndexScanDesc scan, ScanDirection direction, TupleTableSlot* row,
                      ItemPointerData& indexed_tid) {
  do {
    CHECK_FOR_INTERRUPTS();
    if (scan->xs_heap_continue) continue;
    if (index_getnext_tid(scan, direction) == nullptr) return false;
    indexed_tid = scan->xs_heaptid;
  } while (!index_fetch_heap(scan, row));
  return true;
}

IndexProbe::~IndexProbe() {
  end_scan();
  ExecDropSingleTupleTableSlot(slot_);
}

void IndexProbe::end_scan() {
  if (scan_ != nullptr) index_endscan(std::exchange(scan_, nullptr));
}

void IndexProbe::find(std::span<const int32> key, FunctionRef<bool(TupleTableSlot*)> visit,
                      StrategyNumber strategy) {
  const int width = static_cast<int>(key.size());
  const auto next = [&] {
    const InContext scope(context_);
    return next_indexed_row(scan_, ForwardScanDirection, slot_, indexed_tid_);
  };
  {
    const InContext scope(context_);
    std::array<ScanKeyData, 2> conditions;
    ScanKeyInit(conditions.data(), 1, strategy,
                strategy == BTEqualStrategyNumber ? F_INT4EQ : F_INT4GE, Int32GetDatum(key[0]));
    if (width > 1) {
      ScanKeyInit(&conditions[1], 2, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(key[1]));
    }
    if (scan_ != nullptr && scan_->numberOfKeys != width) end_scan();
    if (scan_ == nullptr) scan_ = begin_index_scan(table_, index_, snapshot_, width);
    index_rescan(scan_, conditions.data(), width, nullptr, 0);
  }
  while (next() && visit(slot_)) {
  }
  ExecClearTuple(slot_);
}

}  // namespace livemv
