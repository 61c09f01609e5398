#include "capture/journal.hpp"

#include "capture/journal_memo.hpp"
#include "capture/log.hpp"
#include "catalog/side_relation.hpp"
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

template <class T>
varlena* bytes_of(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return cstring_to_text_with_len(reinterpret_cast<const char*>(&value), sizeof(T));
}

template <class T>
T from_bytes(Datum bytes) {
  T value;
  memcpy(static_cast<void*>(&value), VARDATA_ANY(DatumGetByteaPP(bytes)), sizeof(T));
  return value;
}

const varlena* records_of(const Entry& entry) {
  if (entry.ticked_to) return bytes_of(*entry.ticked_to);
  if (entry.late_rows != nullptr) return bytes_of(*entry.late_rows);
  return entry.kind == EntryKind::lost_range ? bytes_of(entry.lost) : entry.snapshot;
}

Entry entry_of(const LiveView& view, TupleTableSlot* slot) {
  const Row row = row_of(slot);
  const auto number = [&](Column column) { return DatumGetInt32(row.values[column]); };
  const char* note =
      row.nulls[note_column] ? nullptr : TextDatumGetCString(row.values[note_column]);
  Entry entry{static_cast<EntryKind>(number(kind_column)),
              DatumGetTimestampTz(row.values[at_column]), note};
  if (entry.kind == EntryKind::refreshed) {
    entry.fingerprint = DatumGetUInt64(row.values[stamp_column]);
    entry.keys = number(keys_column);
    if (!row.nulls[records_column])
      entry.ticked_to = from_bytes<TimestampTz>(row.values[records_column]);
    entry.stages_skipped = number(rows_column) == no_stages;
    std::swap(view.definition->has_foreign_table ? entry.versions : entry.drift, entry.reason);
  } else if (entry.kind == EntryKind::old_log) {
    entry.reason = "it has changes that an older release logged";
  } else if (entry.kind == EntryKind::horizon) {
    entry.late_changes = DatumGetUInt64(row.values[stamp_column]);
    if (!row.nulls[records_column])
      entry.late_rows = create<LateRows>(from_bytes<LateRows>(row.values[records_column]));
  } else if (entry.kind == EntryKind::lost_range) {
    entry.lost = from_bytes<LostRange>(row.values[records_column]);
  } else if (entry.kind == EntryKind::position) {
    entry.snapshot = DatumGetByteaPCopy(row.values[records_column]);
  }
  return entry;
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

void Journal::find(Snapshot snapshot, EntryKind kind, StrategyNumber strategy,
                   FunctionRef<bool(TupleTableSlot*)> visit, ScanDirection direction) const {
  std::array<ScanKeyData, 1> key{};
  ScanKeyInit(key.data(), 1, strategy, strategy == BTEqualStrategyNumber ? F_INT4EQ : F_INT4GE,
              Int32GetDatum(static_cast<int32>(kind)));
  rows_.find(snapshot, key, visit, direction);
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
  if (!at_rest || !has_generation) return std::nullopt;
  varlena* folded = position(&dirty);
  at_rest = !TransactionIdIsValid(dirty.xmin) && !TransactionIdIsValid(dirty.xmax);
  if (at_rest && view_.can.logs_changes) {
    const Log log(Access::peek);
    at_rest = log.is_open() && log.scan_pending(view_, LogPosition(folded), &dirty,
                                                [](const LogRow&) { return false; });
  }
  return at_rest ? refreshed : std::nullopt;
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
  if (seems_at_rest && pending_totals(view_.relid).changes == 0)
    remember_journal(view_.journal, [&] { return refresh_if_at_rest(); });
}

varlena* Journal::position(Snapshot snapshot) const {
  varlena* found = nullptr;
  const auto take = [&](TupleTableSlot* slot) {
    found = entry_of(view_, slot).snapshot;
    return false;
  };
  find(snapshot, EntryKind::position, BTEqualStrategyNumber, take, BackwardScanDirection);
  return found;
}

void Journal::move_position(varlena* position) const {
  CommandCounterIncrement();
  const auto remove_it = [&](TupleTableSlot* slot) {
    if (!rows_.remove(slot->tts_tid, SnapshotSelf))
      elog(ERROR, "two folds of %s overlap", view_.name);
    return false;
  };
  find(SnapshotSelf, EntryKind::position, BTEqualStrategyNumber, remove_it, BackwardScanDirection);
  add({.kind = EntryKind::position, .at = GetCurrentTimestamp(), .snapshot = position});
}

// Finding none means that the entries were replaced during the scan, or that there never was one.
bool Journal::sees_latest_generation(Snapshot snapshot) const {
  bool sees = false;
  find(SnapshotSelf, EntryKind::generation, BTEqualStrategyNumber, [&](TupleTableSlot* slot) {
    sees = table_tuple_satisfies_snapshot(rows_.table(), slot, snapshot);
    return sees;
  });
  return sees;
}

void Journal::add(const Entry& entry) const {
  const RowBuffer row(column_count);
  row.set(kind_column, Int32GetDatum(static_cast<int32>(entry.kind)));
  row.set(at_column, TimestampTzGetDatum(entry.at));
  row.set(stamp_column, UInt64GetDatum(entry.kind == EntryKind::horizon ? entry.late_changes
                                                                        : entry.fingerprint));
  row.set(source_column, Int32GetDatum(0));
  row.set(rows_column, Int32GetDatum(entry.stages_skipped ? no_stages : 0));
  row.set(keys_column, Int32GetDatum(entry.keys));
  const char* of_refresh = view_.definition->has_foreign_table ? entry.versions : entry.drift;
  const char* note = entry.kind == EntryKind::refreshed ? of_refresh : entry.reason;
  row.set(note_column, note != nullptr ? CStringGetTextDatum(note) : 0, note == nullptr);
  const varlena* bytes = records_of(entry);
  row.set(records_column, PointerGetDatum(bytes), bytes == nullptr);
  rows_.insert(row);
  note_journal_written(view_.journal);
}

bool Journal::remove(Snapshot snapshot, EntryKind kind) const {
  bool all = true;
  bool any = false;
  find(snapshot, kind, BTEqualStrategyNumber, [&](TupleTableSlot* slot) {
    all &= rows_.remove(slot->tts_tid, snapshot);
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
    held = table_tuple_lock(rows_.table(), &tid, SnapshotSelf, slot, GetCurrentCommandId(true),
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

}  // namespace livemv
