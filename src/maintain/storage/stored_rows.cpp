#include "maintain/storage/stored_rows.hpp"

#include "catalog/settings.hpp"
#include "exec/recent_rows.hpp"
#include "pg/locks.hpp"

namespace livemv {
namespace {

Relation open_storage(Oid relid, LOCKMODE mode) {
  if (!OidIsValid(relid)) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("a side relation or an index of the live view is missing"),
            errhint("Refresh the view."));
  }
  lock_relation(relid, mode);
  return relation_open(relid, NoLock);
}

}  // namespace

StoredRows::~StoredRows() {
  probe_.reset();
  if (recalled_ != nullptr) ExecDropSingleTupleTableSlot(recalled_);
  if (ordered_ != nullptr) relation_close(ordered_, NoLock);
  if (locator_ != nullptr) relation_close(locator_, NoLock);
  if (table_ != nullptr) relation_close(table_, NoLock);
}

Relation StoredRows::table() {
  if (table_ != nullptr) return table_;
  table_ = open_storage(input_.storage.relation, mode_);
  for (int column = 0; column < RelationGetNumberOfAttributes(table_); ++column) {
    if (TupleDescAttr(RelationGetDescr(table_), column)->attisdropped) dropped_.push_back(column);
  }
  return table_;
}

Relation StoredRows::locator() {
  table();  // whose lock comes first
  if (locator_ == nullptr) locator_ = open_storage(input_.storage.locator, mode_);
  return locator_;
}

Relation StoredRows::ordered_index() {
  table();
  if (ordered_ == nullptr) ordered_ = open_storage(input_.storage.ordered, mode_);
  return ordered_;
}

IndexProbe& StoredRows::probe() {
  const InContext scope(context_);
  return probe_ ? *probe_ : probe_.emplace(table(), locator(), snapshot_);
}

// A row may still hold the value of a column that was dropped since.
Row StoredRows::read(TupleTableSlot* slot) const {
  const Row row = row_of(slot);
  for (const int column : dropped_) slot->tts_isnull[column] = true;
  return row;
}

void StoredRows::scan(RowSink sink) {
  Scratch scratch;
  drain_scan(table_beginscan(table(), snapshot_, 0, nullptr),
             [&](TupleTableSlot* slot) { scratch.run([&] { sink(read(slot), -1); }); });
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
  probe().find(std::array{static_cast<int32>(key.hash(row))}, [&](TupleTableSlot* slot) {
    scratch.run([&] {
      if (key.same(row, read(slot))) sink(read(slot), -1);
    });
    return true;
  });
}

void StoredRows::find_alike(Row row, int width, FunctionRef<bool(Row)> visit) {
  const auto hash = static_cast<int32>(input_.locator.front().hash(row));
  probe().find(std::array{hash}, [&](TupleTableSlot* slot) {
    return !same_images(input_.columns, 0, width, row, read(slot)) || visit(read(slot));
  });
}

// The row is looked for where this connection last found it, and then through the locator.
bool StoredRows::find_one(Hashes hashes, Matches matches, Found found) {
  const uint32 hash = hashes[0] + murmurhash32(hashes[1]);
  if (recalled_ == nullptr) {
    const InContext scope(context_);
    recalled_ = table_slot_create(table(), nullptr);
  }
  bool is_found = settings::shortcuts() && recall_row(table_, hash, snapshot_, recalled_) &&
                  matches(read(recalled_));
  if (is_found) found(recalled_);
  ExecClearTuple(recalled_);
  if (is_found) return true;

  probe().find({hashes.data(), input_.locator.size()}, [&](TupleTableSlot* slot) {
    is_found = matches(read(slot));
    if (!is_found) return true;
    remember_row(table_, hash, probe_->indexed_tid(), slot);
    found(slot);
    return false;
  });
  return is_found;
}

void StoredRows::find_group(Row key, FunctionRef<void(Row)> found) {
  find_one(
      hashes(key), [&](Row stored) { return input_.locator.front().same(key, stored); },
      [&](TupleTableSlot* slot) { found(read(slot)); });
}

// A row of a maintained table is never moved, since its subscribers should see one update.
bool StoredRows::is_cramped() const {
  return table_->rd_rel->relkind == RELKIND_MATVIEW && recalled_ != nullptr &&
         !TTS_EMPTY(recalled_) && is_updated_on_full_page(recalled_);
}

void StoredRows::locate(Row row, int64 copies, FunctionRef<void(ItemPointer)> found) {
  const Hashes key = hashes(row);
  const auto matches = [&](Row stored) { return input_.image.same(row, stored); };
  const auto give = [&](TupleTableSlot* slot) {
    found(&slot->tts_tid);
    --copies;
  };
  if (copies == 1) {
    find_one(key, matches, give);
  } else {
    probe().find({key.data(), input_.locator.size()}, [&](TupleTableSlot* slot) {
      if (matches(read(slot))) give(slot);
      return copies > 0;
    });
  }
  if (copies > 0) {
    ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
            errmsg("a change takes away a row that \"%s\" does not hold",
                   RelationGetRelationName(table_)));
  }
}

}  // namespace livemv
