#include "maintain/difference.hpp"

#include "capture/own_changes.hpp"
#include "maintain/delta.hpp"
#include "maintain/row_key.hpp"

namespace livemv {
namespace {

void add_stored_rows(Oid relid, Delta& delta, int weight) {
  CommandCounterIncrement();
  Relation view = table_open(relid, NoLock);
  Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
  TableScanDesc scan = table_beginscan(view, latest, 0, nullptr);
  TupleTableSlot* slot = table_slot_create(view, nullptr);
  Scratch scratch;
  while (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
    scratch.run([&] { delta.add(row_of(slot), weight); });
  }
  ExecDropSingleTupleTableSlot(slot);
  table_endscan(scan);
  UnregisterSnapshot(latest);
  table_close(view, NoLock);
}

// No reader reads a new column but through the whole row, and those are recomputed.
void pass_on(Oid relid, Delta& delta, int old_width) {
  Relation view = table_open(relid, NoLock);
  const int width = RelationGetNumberOfAttributes(view);
  TupleTableSlot* slot = MakeSingleTupleTableSlot(RelationGetDescr(view), &TTSOpsVirtual);
  const RowBuffer padded(width);
  for (int column = old_width; column < width; ++column) padded.set(column, 0, true);
  delta.scan([&](Row row, int64 weight) {
    padded.fill(row, old_width);
    store_row(slot, padded);
    for (int64 i = 0; i < std::abs(weight); ++i) {
      capture_change(view, weight < 0 ? slot : nullptr, weight > 0 ? slot : nullptr);
    }
  });
  ExecDropSingleTupleTableSlot(slot);
  table_close(view, NoLock);
}

}  // namespace

void passing_difference(Oid view, FunctionRef<void()> replace) {
  Relation relation = table_open(view, NoLock);
  const bool is_read = has_readers(relation);
  TupleDesc shape = CreateTupleDescCopy(RelationGetDescr(relation));
  table_close(relation, NoLock);
  if (!is_read) return replace();

  const RowKey image(shape, first_columns(shape->natts), ColumnKey::By::image);
  Delta delta(shape, image);
  add_stored_rows(view, delta, -1);
  amend_debt(view, [](Debt& debt) { debt.passes_difference = true; });
  replace();
  amend_debt(view, [](Debt& debt) { debt.passes_difference = false; });
  add_stored_rows(view, delta, 1);
  delta.seal();
  pass_on(view, delta, shape->natts);
}

}  // namespace livemv
