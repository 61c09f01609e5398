#include "capture/indexed_table.hpp"
#include "exec/heap_writer.hpp"
#include "exec/index_scan.hpp"
#include "pg/catalogs.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

Relation open_if_free(Oid relid, LOCKMODE mode, bool wait) {
  if (!OidIsValid(relid)) return nullptr;
  if (wait) return try_relation_open(relid, mode);
  if (!ConditionalLockRelationOid(relid, mode)) return nullptr;
  Relation relation = try_relation_open(relid, NoLock);
  if (relation == nullptr) UnlockRelationOid(relid, mode);
  return relation;
}

// There are several while REINDEX CONCURRENTLY runs, and after it was interrupted.
Oid valid_index(Relation table) {
  List* indexes = RelationGetIndexList(table);
  Oid chosen = indexes != NIL ? linitial_oid(indexes) : InvalidOid;
  for (const Oid index : each<Oid>(indexes)) {
    if (!get_index_isvalid(index)) continue;
    chosen = index;
    break;
  }
  list_free(indexes);
  return chosen;
}

}  // namespace

IndexedTable::~IndexedTable() {
  const LOCKMODE to_release = access_ == Access::peek ? AccessShareLock : NoLock;
  if (index_ != nullptr) relation_close(index_, to_release);
  if (table_ != nullptr) relation_close(table_, to_release);
}

bool IndexedTable::is_open() const {
  if (table_ != nullptr) return index_ != nullptr;
  const bool wait = access_ == Access::write;
  const LOCKMODE mode = access_ != Access::peek ? RowExclusiveLock : AccessShareLock;
  table_ = open_if_free(relid_, mode, wait);
  if (table_ == nullptr) return false;
  index_ = open_if_free(valid_index(table_), mode, wait);
  return index_ != nullptr;
}

Relation IndexedTable::table() const {
  if (is_open()) return table_;
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("the journal or the log of a live view is missing or locked"));
  pg_unreachable();
}

bool IndexedTable::is_in_default_tablespace() const {
  return !OidIsValid(table()->rd_rel->reltablespace) && !OidIsValid(index_->rd_rel->reltablespace);
}

bool IndexedTable::is_newer_than(Snapshot snapshot) const {
  return std::ranges::any_of(std::array{table(), index_}, [&](Relation relation) {
    HeapTuple row = cached_row(RELOID, RelationGetRelid(relation));
    return row == nullptr || XidInMVCCSnapshot(HeapTupleHeaderGetXmin(row->t_data), snapshot);
  });
}

bool IndexedTable::find(Snapshot snapshot, std::span<ScanKeyData> keys,
                        FunctionRef<bool(TupleTableSlot*)> visit, ScanDirection direction) const {
  const bool tests_later = IsolationIsSerializable() && IsMVCCSnapshot(snapshot);
  const int width = static_cast<int>(keys.size());
  TupleTableSlot* slot = table_slot_create(table(), nullptr);
  IndexScanDesc scan =
      begin_index_scan(table_, index_, tests_later ? SnapshotAny : snapshot, width);
  index_rescan(scan, keys.data(), width, nullptr, 0);
  bool goes_on = true;
  while (goes_on && index_getnext_slot(scan, direction, slot)) {
    CHECK_FOR_INTERRUPTS();
    goes_on =
        (tests_later && !table_tuple_satisfies_snapshot(table_, slot, snapshot)) || visit(slot);
  }
  index_endscan(scan);
  ExecDropSingleTupleTableSlot(slot);
  return goes_on;
}

void IndexedTable::insert(Row row) const {
  Assert(access_ != Access::peek);
  HeapWriter heap(table());
  heap.index(row, heap.insert(row), Reindex::all, index_, row);
}

bool IndexedTable::remove(ItemPointerData tid, Snapshot snapshot) const {
  Assert(access_ != Access::peek);
  TM_FailureData failure;
  return table_tuple_delete(table(), &tid, GetCurrentCommandId(true), snapshot, InvalidSnapshot,
                            false, &failure, false) != TM_BeingModified;
}

}  // namespace livemv
