#include "pg/index_scan.hpp"

#include "pg/memory.hpp"

namespace livemv {

IndexProbe::IndexProbe(Relation table, Relation index, Snapshot snapshot)
    : table_(table), index_(index), snapshot_(snapshot), slot_(table_slot_create(table, nullptr)) {}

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
    CHECK_FOR_INTERRUPTS();
    const InContext scope(context_);
    return index_getnext_slot(scan_, ForwardScanDirection, slot_);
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
    if (scan_ == nullptr) {
#if PG_VERSION_NUM >= 180000
      scan_ = index_beginscan(table_, index_, snapshot_, nullptr, width, 0);
#else
      scan_ = index_beginscan(table_, index_, snapshot_, width, 0);
#endif
    }
    index_rescan(scan_, conditions.data(), width, nullptr, 0);
  }
  while (next() && visit(slot_)) {
  }
  ExecClearTuple(slot_);
}

}  // namespace livemv
