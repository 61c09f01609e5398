#include "capture/journal.hpp"

#include "capture/journal_memo.hpp"
#include "catalog/side_relation.hpp"
#include "exec/heap_writer.hpp"
#include "exec/rows.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

enum Column {
  kind_column,
  at_column,
  stamp_column,
  source_column,
  rows_column,
  keys_column,
  note_column,
  records_column,
  column_count
};

TupleDesc journal_columns() {
  TupleDesc columns = CreateTemplateTupleDesc(column_count);
  describe_column(columns, kind_column, "kind", INT4OID);
  describe_column(columns, at_column, "at", TIMESTAMPTZOID);
  describe_column(columns, stamp_column, "stamp", INT8OID);
  describe_column(columns, source_column, "source", INT4OID);
  describe_column(columns, rows_column, "rows", INT4OID);
  describe_column(columns, keys_column, "keys", INT4OID);
  describe_column(columns, note_column, "note", TEXTOID);
  describe_column(columns, records_column, "records", BYTEAOID);
  return columns;
}

// Stands in the column `rows` of a `refreshed` entry.
constexpr int no_stages = -1;

Entry entry_of(const LiveView& view, TupleTableSlot* slot) {
  const Row row = row_of(slot);
  const auto number = [&](Column column) { return DatumGetInt32(row.values[column]); };
  const uint64 stamp = DatumGetUInt64(row.values[stamp_column]);
  const char* note =
      row.nulls[note_column] ? nullptr : TextDatumGetCString(row.values[note_column]);
  Entry entry{static_cast<EntryKind>(number(kind_column)),
              DatumGetTimestampTz(row.values[at_column]), note};
  if (entry.kind == EntryKind::refreshed) {
    entry.fingerprint = stamp;
    entry.keys = number(keys_column);
    entry.stages_skipped = number(rows_column) == no_stages;
    std::swap(view.definition->has_foreign_table ? entry.versions : entry.drift, entry.reason);
  } else if (entry.kind == EntryKind::failure) {
    entry.spent = static_cast<int64>(stamp);
  } else if (entry.kind == EntryKind::changes) {
    entry.layout = stamp;
    entry.source = number(source_column);
    entry.rows = number(rows_column);
    entry.moves_members = number(keys_column) != 0;
    entry.records = reinterpret_cast<varlena*>(DatumGetPointer(row.values[records_column]));
  }
  return entry;
}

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

bool create_journal(const LiveView& view) {
  Oid journal = find_side_relation(view, journal_label);
  if (!OidIsValid(journal)) journal = create_side_relation(view, journal_label, journal_columns());
  if (OidIsValid(find_side_index(view, journal, "journal_order"))) return false;
  create_side_index(view, journal, "journal_order", "btree",
                    list_of(makeVar(1, kind_column + 1, INT4OID, -1, InvalidOid, 0),
                            makeVar(1, at_column + 1, TIMESTAMPTZOID, -1, InvalidOid, 0)));
  return true;
}

Journal::~Journal() {
  const LOCKMODE to_release = access_ == Access::peek ? AccessShareLock : NoLock;
  if (index_ != nullptr) relation_close(index_, to_release);
  if (table_ != nullptr) relation_close(table_, to_release);
}

bool Journal::is_open() const {
  if (table_ != nullptr) return index_ != nullptr;
  const bool write = access_ == Access::write;
  const LOCKMODE mode = write ? RowExclusiveLock : AccessShareLock;
  table_ = open_if_free(view_.journal, mode, write);
  if (table_ == nullptr) return false;
  index_ = open_if_free(valid_index(table_), mode, write);
  return index_ != nullptr;
}

void Journal::require_open() const {
  if (is_open()) return;
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("the journal of live view %s is missing or locked", view_.name));
}

void Journal::find(Snapshot snapshot, EntryKind kind, StrategyNumber strategy,
                   FunctionRef<bool(TupleTableSlot*)> visit) const {
  require_open();
  const std::array key{static_cast<int32>(kind)};
  if (!IsolationIsSerializable() || !IsMVCCSnapshot(snapshot))
    return IndexProbe(table_, index_, snapshot).find(key, visit, strategy);
  // A scan in that snapshot would take predicate locks, and conflict with every writer of a source.
  const auto if_visible = [&](TupleTableSlot* slot) {
    return !table_tuple_satisfies_snapshot(table_, slot, snapshot) || visit(slot);
  };
  IndexProbe(table_, index_, SnapshotAny).find(key, if_visible, strategy);
}

// A dirty snapshot sees what is not yet committed, and names the transaction that is at it.
std::optional<Entry> Journal::refresh_if_at_rest() const {
  SnapshotData dirty{};
  InitDirtySnapshot(dirty);
  std::optional<Entry> refreshed;
  bool has_generation = false;
  bool at_rest = true;
  find(&dirty, EntryKind::generation, BTGreaterEqualStrategyNumber, [&](TupleTableSlot* slot) {
    const Entry entry = entry_of(view_, slot);
    at_rest = !TransactionIdIsValid(dirty.xmin) && !TransactionIdIsValid(dirty.xmax) &&
              entry.kind <= EntryKind::refreshed && !refreshed;
    has_generation |= entry.kind == EntryKind::generation;
    if (entry.kind == EntryKind::refreshed) refreshed = entry;
    return at_rest;
  });
  return at_rest && has_generation ? refreshed : std::nullopt;
}

void Journal::scan(Snapshot snapshot, EntryKind kind, Visitor visit) const {
  find(snapshot, kind, BTEqualStrategyNumber,
       [&](TupleTableSlot* slot) { return visit(entry_of(view_, slot)); });
}

std::optional<Entry> Journal::first(Snapshot snapshot, EntryKind kind) const {
  std::optional<Entry> found;
  scan(snapshot, kind, [&](const Entry& entry) {
    found = entry;
    return false;
  });
  return found;
}

void Journal::scan_state(Snapshot snapshot, Visitor visit) const {
  if (const std::optional<Entry> refreshed = recall_journal(view_.journal, snapshot)) {
    visit(*refreshed);
    return;
  }
  bool seems_at_rest = true;
  find(snapshot, EntryKind::refreshed, BTGreaterEqualStrategyNumber, [&](TupleTableSlot* slot) {
    const Entry entry = entry_of(view_, slot);
    seems_at_rest &= entry.kind == EntryKind::refreshed;
    return visit(entry);
  });
  if (seems_at_rest) remember_journal(view_.journal, [&] { return refresh_if_at_rest(); });
}

// Finding none means that the entries were replaced during the scan, or that there never was one.
bool Journal::sees_latest_generation(Snapshot snapshot) const {
  bool sees = false;
  find(SnapshotSelf, EntryKind::generation, BTEqualStrategyNumber, [&](TupleTableSlot* slot) {
    sees = table_tuple_satisfies_snapshot(table_, slot, snapshot);
    return sees;
  });
  return sees;
}

ItemPointerData Journal::add(const Entry& entry) const {
  Assert(access_ == Access::write);
  require_open();
  const RowBuffer row(column_count);
  row.set(kind_column, Int32GetDatum(static_cast<int32>(entry.kind)));
  row.set(at_column, TimestampTzGetDatum(entry.at));
  // The fields of other kinds are zero.
  row.set(stamp_column, UInt64GetDatum(entry.fingerprint | entry.spent | entry.layout));
  row.set(source_column, Int32GetDatum(entry.source));
  row.set(rows_column, Int32GetDatum(entry.stages_skipped ? no_stages : entry.rows));
  row.set(keys_column, Int32GetDatum(entry.moves_members ? 1 : entry.keys));
  const char* of_refresh = view_.definition->has_foreign_table ? entry.versions : entry.drift;
  const char* note = entry.kind == EntryKind::refreshed ? of_refresh : entry.reason;
  row.set(note_column, note != nullptr ? CStringGetTextDatum(note) : 0, note == nullptr);
  row.set(records_column, PointerGetDatum(entry.records), entry.records == nullptr);

  HeapWriter heap(table_);
  const ItemPointerData tid = heap.insert(row);
  heap.index(row, tid, Reindex::all, index_, row);  // the key is the leading columns
  note_journal_written(view_.journal);
  return tid;
}

bool Journal::remove(Snapshot snapshot, EntryKind kind) const {
  Assert(access_ == Access::write);
  bool all = true;
  bool any = false;
  find(snapshot, kind, BTEqualStrategyNumber, [&](TupleTableSlot* slot) {
    TM_FailureData failure;
    all &= table_tuple_delete(table_, &slot->tts_tid, GetCurrentCommandId(true), snapshot,
                              InvalidSnapshot, false, &failure, false) != TM_BeingModified;
    any = true;
    return true;
  });
  if (any) note_journal_written(view_.journal);
  return all;
}

// SnapshotSelf, here and below, sees what has committed by now and takes no predicate lock.
void Journal::replace(const Entry& entry) const {
  CommandCounterIncrement();
  remove(SnapshotSelf, entry.kind);
  add(entry);
}

// A refresh removes the markers that it can lock, and then takes its snapshot. So it either leaves
// this one, or sees this transaction's writes. A marker that is merely visible promises nothing.
bool Journal::hold(EntryKind kind) const {
  bool held = false;
  find(SnapshotSelf, kind, BTEqualStrategyNumber, [&](TupleTableSlot* slot) {
    ItemPointerData tid = slot->tts_tid;
    TM_FailureData failure;
    held = table_tuple_lock(table_, &tid, SnapshotSelf, slot, GetCurrentCommandId(true),
                            LockTupleExclusive, LockWaitSkip, 0, &failure) == TM_Ok;
    return !held;
  });
  return held;
}

void Journal::mark(const char* reason, EntryKind kind) const {
  if (!hold(kind)) add({.kind = kind, .at = GetCurrentTimestamp(), .reason = reason});
}

bool Journal::revoke() const {
  CommandCounterIncrement();
  return remove(SnapshotSelf, EntryKind::generation) && remove(SnapshotSelf, EntryKind::refreshed);
}

bool Journal::is_in_default_tablespace() const {
  require_open();
  return !OidIsValid(table_->rd_rel->reltablespace) && !OidIsValid(index_->rd_rel->reltablespace);
}

}  // namespace livemv
