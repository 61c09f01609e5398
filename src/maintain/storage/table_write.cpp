// note() finds the TID of each row that leaves, and pairs it with a row of the same key that comes.
// The rows that come wait in a tuplestore, each with the TID that it replaces. run() then writes
// them as the table's owner, and marks any error as a rejection, which no recomputation would cure.
#include "maintain/storage/table_write.hpp"

#include "capture/own_changes.hpp"
#include "catalog/extension.hpp"
#include "catalog/reentry.hpp"
#include "exec/row_writer.hpp"
#include "maintain/private_errors.hpp"
#include "pg/catalogs.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

struct Writing {
  Oid table;
  const Writing* outer;
};
const Writing* writing = nullptr;

// The message domain of the errors that a write raises. Their text is translated by then.
constexpr const char* rejection_domain = "livemv table";

// The columns that pair a leaving row with a coming one: the replica identity, the primary key,
// another unique index or the stage's own key, whichever comes first.
std::optional<Columns> key_of(Oid table, const Stage& stage) {
  const FormData_pg_index* best = nullptr;
  const auto rank = [](const FormData_pg_index* index) {
    return std::pair(index->indisreplident, index->indisprimary);
  };
  for (HeapTuple row :
       rows_with(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, table)) {
    const auto* index = form_of<FormData_pg_index>(row);
    const bool is_key = index->indisunique && index->indisvalid &&
                        heap_attisnull(row, Anum_pg_index_indexprs, nullptr) &&
                        heap_attisnull(row, Anum_pg_index_indpred, nullptr);
    if (is_key && (best == nullptr || rank(index) > rank(best))) best = index;
  }
  if (best == nullptr) return stage.key_is_unique ? std::optional(stage.key) : std::nullopt;
  Columns key;
  for (int i = 0; i < best->indnkeyatts; ++i) key.push_back(best->indkey.values[i] - 1);
  return key;
}

// Runs work as the table's owner. Unlike under as_owner, its reads of live views pass the gate.
void as_trigger_owner(const LiveView& view, bool defers, FunctionRef<void()> work) {
  with_identity(view.owner, defers ? SECURITY_LOCAL_USERID_CHANGE : SECURITY_RESTRICTED_OPERATION,
                [&] {
                  with_settings({{"search_path", view.search_path}}, work);
                });
}

// The server describes a rejected row as the owner may see it, and the writer may not.
[[noreturn]] void reject(ErrorData* error, bool shows_rows) {
  if (!shows_rows &&
      ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION) {
    error->detail_log = std::exchange(error->detail, nullptr);
  }
  error->domain = rejection_domain;
  ReThrowError(error);
}

}  // namespace

std::optional<ItemPointerData> TableWrite::take_replaced(Row row, const RowKey& key, Relation table,
                                                         TupleTableSlot* slot) {
  const uint32 hash = key.hash(row);
  for (auto next = std::ranges::lower_bound(leaving_, hash, {}, &Leaving::key_hash);
       next != leaving_.end() && next->key_hash == hash; ++next) {
    Leaving& old = *next;
    CHECK_FOR_INTERRUPTS();
    if (old.replaced || !table_tuple_fetch_row_version(table, &old.tid, SnapshotAny, slot) ||
        !key.same(row, row_of(slot))) {
      continue;
    }
    old.replaced = true;
    return old.tid;
  }
  return std::nullopt;
}

RefreshCounts TableWrite::note(Delta& delta, StoredRows& stored, const Stage& stage) {
  const InContext scope(context_);
  std::optional<RowKey> key;
  if (std::optional<Columns> columns = key_of(view_.relid, stage)) {
    key.emplace(stage.columns, std::move(*columns), ColumnKey::By::equality);
  }
  RefreshCounts counts;
  delta.scan([&](Row row, int64 weight) {
    (weight > 0 ? counts.inserted : counts.deleted) += std::abs(weight);
    if (weight > 0) return;
    const uint32 hash = key ? key->hash(row) : 0;
    stored.locate(row, -weight, [&](ItemPointer tid) { leaving_.push_back({hash, *tid}); });
  });
  std::ranges::sort(leaving_, {}, &Leaving::key_hash);

  const int width = stage.columns->natts;
  columns_ = with_columns(stage.columns, {TIDOID});
  coming_ = tuplestore_begin_heap(false, false, work_mem);
  const RowBuffer noted(width + 1);
  TupleTableSlot* slot = table_slot_create(stored.table(), nullptr);
  delta.scan([&](Row row, int64 weight) {
    for (noted.fill(row, width); weight > 0; --weight) {
      CHECK_FOR_INTERRUPTS();
      const auto old = key ? take_replaced(row, *key, stored.table(), slot) : std::nullopt;
      noted.set(width, old ? PointerGetDatum(&*old) : 0, !old);
      tuplestore_putvalues(coming_, columns_, noted.values, noted.nulls);
    }
  });
  ExecDropSingleTupleTableSlot(slot);
  return counts;
}

// Deletions come first and insertions last, so that a key is free before it is taken.
void TableWrite::write() {
  const bool defers = may_defer_triggers(view_);
  const auto is_ours = [](Oid function) { return is_trigger_function(function); };
  const auto pass_on = [](Relation table, TupleTableSlot* old_row, TupleTableSlot* new_row) {
    capture_change(table, old_row, new_row);
  };
  RowWriter writer(view_.relid, {is_ours, defers, pass_on});
  TupleTableSlot* slot = MakeSingleTupleTableSlot(columns_, &TTSOpsMinimalTuple);
  const int tid_column = columns_->natts - 1;
  const auto write_rows = [&] {
    for (const Leaving& old : leaving_) {
      if (!old.replaced) writer.remove(old.tid);
    }
    while (tuplestore_gettupleslot(coming_, true, false, slot)) {
      const Row row = row_of(slot);
      if (row.nulls[tid_column]) continue;
      writer.update(*reinterpret_cast<ItemPointer>(DatumGetPointer(row.values[tid_column])), row);
    }
    tuplestore_rescan(coming_);
    while (tuplestore_gettupleslot(coming_, true, false, slot)) {
      if (row_of(slot).nulls[tid_column]) writer.insert(row_of(slot));
    }
    writer.end_writes();
  };
  as_owner(view_, [&] { outside_definition(write_rows); });
  ExecDropSingleTupleTableSlot(slot);
  tuplestore_end(coming_);

  amend_debt(view_.relid, [](Debt& debt) { debt.refreshed_by = GetCurrentCommandId(true); });
  CommandCounterIncrement();
  as_trigger_owner(view_, defers, [&] { writer.finish(); });
}

void TableWrite::run() {
  if (coming_ == nullptr) return;
  Assert(!debt_to(view_).has_news());
  const bool shows_rows = reads_every_row(GetOuterUserId(), view_.relid);
  const Writing entry{view_.relid, writing};
  ErrorContextCallback context{
      error_context_stack,
      [](void* name) { errcontext("while maintaining table %s", static_cast<const char*>(name)); },
      const_cast<char*>(view_.name)};
  CommandCounterIncrement();
  PushCopiedSnapshot(GetLatestSnapshot());
  PG_TRY();
  {
    writing = &entry;
    error_context_stack = &context;
    write();
  }
  PG_CATCH();
  {
    writing = entry.outer;
    MemoryContextSwitchTo(context_);
    ErrorData* error = CopyErrorData();
    FlushErrorState();
    reject(error, shows_rows);
  }
  PG_END_TRY();
  writing = entry.outer;
  PopActiveSnapshot();
}

bool is_being_written(Oid table) {
  const Writing* entry = writing;
  while (entry != nullptr && entry->table != table) entry = entry->outer;
  return entry != nullptr;
}

bool is_rejection(const ErrorData* error) {
  return error->domain != nullptr && strcmp(error->domain, rejection_domain) == 0;
}

bool may_defer_triggers(const LiveView& view) {
  return GetUserId() == view.owner && security_context() == 0;
}

}  // namespace livemv
