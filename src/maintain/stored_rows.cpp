#include "maintain/stored_rows.hpp"

#include "pg/locks.hpp"

namespace livemv {
namespace {

Relation open_storage(Oid relid, LOCKMODE mode) {
  if (OidIsValid(relid)) lock_relation(relid, mode);
  Relation relation = OidIsValid(relid) ? try_relation_open(relid, NoLock) : nullptr;
  if (relation == nullptr) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("a side relation or an index of the live view is missing"),
            errhint("Refresh the view."));
  }
  return relation;
}

}  // namespace

StoredRows::StoredRows(const PreparedInput& input, LOCKMODE mode)
    : input_(input),
      table_(open_storage(input.storage.relation, mode)),
      locator_(open_storage(input.storage.locator, mode)) {
  for (int column = 0; column < RelationGetNumberOfAttributes(table_); ++column) {
    if (TupleDescAttr(RelationGetDescr(table_), column)->attisdropped) dropped_.push_back(column);
  }
  probe_.emplace(table_, locator_, GetActiveSnapshot());
}

StoredRows::~StoredRows() {
  probe_.reset();
  relation_close(locator_, NoLock);
  relation_close(table_, NoLock);
}

// A row may still hold the value of a column that was dropped since.
Row StoredRows::read(TupleTableSlot* slot) const {
  const Row row = row_of(slot);
  for (const int column : dropped_) slot->tts_isnull[column] = true;
  return row;
}

void StoredRows::scan(RowSink sink) const {
  TupleTableSlot* slot = table_slot_create(table_, nullptr);
  TableScanDesc scan = table_beginscan(table_, GetActiveSnapshot(), 0, nullptr);
  Scratch scratch;
  while (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
    scratch.run([&] { sink(read(slot), -1); });
  }
  table_endscan(scan);
  ExecDropSingleTupleTableSlot(slot);
}

StoredRows::Hashes StoredRows::hashes(Row row) const {
  Hashes result{};
  for (size_t i = 0; i < input_.locator.size(); ++i) {
    result[i] = static_cast<int32>(input_.locator[i].hash(row));
  }
  return result;
}

void StoredRows::scan_slice(Row row, RowSink sink) {
  const RowKey& key = input_.locator.front();
  Scratch scratch;
  probe_->find(std::array{static_cast<int32>(key.hash(row))}, [&](TupleTableSlot* slot) {
    scratch.run([&] {
      if (key.same(row, read(slot))) sink(read(slot), -1);
    });
    return true;
  });
}

void StoredRows::locate(Row row, int64 copies, FunctionRef<void(ItemPointer)> found) {
  const Hashes key = hashes(row);
  probe_->find({key.data(), input_.locator.size()}, [&](TupleTableSlot* slot) {
    if (!input_.image.same(row, read(slot))) return true;
    found(&slot->tts_tid);
    return --copies > 0;
  });
  if (copies > 0) {
    ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
            errmsg("a change takes away a row that \"%s\" does not hold",
                   RelationGetRelationName(table_)));
  }
}

}  // namespace livemv
