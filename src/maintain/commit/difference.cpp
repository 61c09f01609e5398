#include "maintain/commit/difference.hpp"

#include "capture/own_changes.hpp"
#include "exec/index_scan.hpp"
#include "exec/run_query.hpp"
#include "maintain/storage/row_key.hpp"
#include "pg/planner.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

void add_stored_rows(Oid relid, Delta& delta, int weight) {
  CommandCounterIncrement();
  Relation view = table_open(relid, NoLock);
  Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
  Scratch scratch;
  drain_scan(table_beginscan(view, latest, 0, nullptr),
             [&](TupleTableSlot* slot) { scratch.run([&] { delta.add(row_of(slot), weight); }); });
  UnregisterSnapshot(latest);
  table_close(view, NoLock);
}

}  // namespace

void pass_on(Relation view, Delta& delta, int width) {
  if (!has_readers(view)) return;
  TupleTableSlot* slot = MakeSingleTupleTableSlot(RelationGetDescr(view), &TTSOpsVirtual);
  std::fill_n(slot->tts_isnull, RelationGetNumberOfAttributes(view), true);
  delta.scan([&](Row row, int64 weight) {
    ExecClearTuple(slot);
    std::copy_n(row.values, width, slot->tts_values);
    std::copy_n(row.nulls, width, slot->tts_isnull);
    ExecStoreVirtualTuple(slot);
    for (int64 i = 0; i < std::abs(weight); ++i) {
      capture_change(view, weight < 0 ? slot : nullptr, weight > 0 ? slot : nullptr);
    }
  });
  ExecDropSingleTupleTableSlot(slot);
}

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
  // No reader reads a new column but through the whole row, and those are recomputed.
  relation = table_open(view, NoLock);
  pass_on(relation, delta, shape->natts);
  table_close(relation, NoLock);
}

void find_late_rows(Oid table, Query* query, Horizon& horizon) {
  TupleDesc shape = ExecCleanTypeFromTL(query->targetList);
  const RowKey image(shape, first_columns(shape->natts), ColumnKey::By::image);
  Delta delta(shape, image);
  const auto add_frozen_rows = [&](RangeTblEntry* entry, int weight) {
    Scratch scratch;
    for_each_result(plan_verbatim(horizon.frozen_rows_of(entry)), [&](TupleTableSlot* row) {
      scratch.run([&] { delta.add(row_of(row), weight); });
    });
  };
  add_frozen_rows(subquery_entry(query), 1);
  add_frozen_rows(relation_entry(table, false), -1);
  delta.seal();
  horizon.start_recount();
  delta.scan([&](Row row, int64 weight) { horizon.leave_out(image.hash(row), weight); });
}

}  // namespace livemv
