#include "exec/heap_writer.hpp"

#include "pg/errors.hpp"
#include "pg/locks.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

bool holds_no_row(Relation index) {
  const List* predicate =
      index->rd_indpred != NIL ? index->rd_indpred : RelationGetIndexPredicate(index);
  const Const* condition = predicate != NIL ? as<Const>(linitial(predicate)) : nullptr;
  return condition != nullptr && (condition->constisnull || !DatumGetBool(condition->constvalue));
}

}  // namespace

HeapWriter::HeapWriter(Relation table)
    : table_(table), slot_(MakeSingleTupleTableSlot(RelationGetDescr(table), &TTSOpsVirtual)) {
  Assert(CheckRelationLockedByMe(table, RowExclusiveLock, true));
}

HeapWriter::~HeapWriter() {
  for (const OpenIndex& index : indexes_) {
#if PG_VERSION_NUM >= 170000
    index_insert_cleanup(index.relation, index.info);
#endif
    index_close(index.relation, NoLock);
  }
  if (state_ != nullptr) FreeExecutorState(state_);
  ExecDropSingleTupleTableSlot(slot_);
}

ItemPointerData HeapWriter::insert(Row row) {
  store_row(slot_, row);
  simple_table_tuple_insert(table_, slot_);
  return slot_->tts_tid;
}

// The server prunes a page whenever it is fuller than its fillfactor allows. So these rows want a
// low fillfactor when they are inserted, and none afterwards. An insertion has no argument for
// that: it reads the fillfactor from the relcache entry and nowhere else. The entry is this
// connection's own, and is looked up again each time, since an invalidation may replace it.
Reindex HeapWriter::move_to_room(ItemPointerData& tid, Row row) {
  const auto set_fillfactor = [&](int percent) {
    if (table_->rd_options == nullptr) {
      const InContext scope(CacheMemoryContext);
      table_->rd_options = heap_reloptions(RELKIND_MATVIEW, 0, false);
    }
    return std::exchange(reinterpret_cast<StdRdOptions*>(table_->rd_options)->fillfactor, percent);
  };
  remove(tid);
  const int fillfactor = set_fillfactor(50);
  with_cleanup([&] { tid = insert(row); }, [&] { set_fillfactor(fillfactor); });
  return Reindex::all;
}

Reindex HeapWriter::update(ItemPointerData& tid, Row row) {
  store_row(slot_, row);
#if PG_VERSION_NUM >= 160000
  TU_UpdateIndexes which = TU_None;
  simple_table_tuple_update(table_, &tid, slot_, GetActiveSnapshot(), &which);
  const Reindex result = which == TU_None          ? Reindex::none
                         : which == TU_Summarizing ? Reindex::summarizing
                                                   : Reindex::all;
#else
  bool all = false;
  simple_table_tuple_update(table_, &tid, slot_, GetActiveSnapshot(), &all);
  const Reindex result = all ? Reindex::all : Reindex::none;
#endif
  tid = slot_->tts_tid;
  return result;
}

void HeapWriter::remove(ItemPointerData tid) {
  simple_table_tuple_delete(table_, &tid, GetActiveSnapshot());
}

void HeapWriter::open_indexes(Oid except) {
  const InContext scope(context_);
  for (const Oid relid : each<Oid>(RelationGetIndexList(table_))) {
    if (relid == except) continue;
    lock_relation(relid, RowExclusiveLock);
    Relation index = index_open(relid, NoLock);
    if (holds_no_row(index) || !index->rd_index->indisready) {
      index_close(index, RowExclusiveLock);
      continue;
    }
    if (state_ == nullptr) state_ = CreateExecutorState();
    IndexInfo* info = BuildIndexInfo(index);
    indexes_.push_back({index, info, ExecPrepareQual(info->ii_Predicate, state_)});
  }
  indexes_are_open_ = true;
}

void HeapWriter::index(Row row, ItemPointerData tid, Reindex which, Relation known, Row key) {
  if (which == Reindex::none) return;
  if (known != nullptr && which == Reindex::all) {
    index_insert(known, const_cast<Datum*>(key.values), const_cast<bool*>(key.nulls), &tid, table_,
                 UNIQUE_CHECK_NO, false, nullptr);
  }
  if (!indexes_are_open_) open_indexes(known != nullptr ? RelationGetRelid(known) : InvalidOid);
  if (indexes_.empty()) return;
  store_row(slot_, row);
  ExprContext* context = GetPerTupleExprContext(state_);
  context->ecxt_scantuple = slot_;
  for (const auto& [relation, info, predicate] : indexes_) {
#if PG_VERSION_NUM >= 160000
    if (which == Reindex::summarizing && !info->ii_Summarizing) continue;
#endif
    if (!ExecQual(predicate, context)) continue;
    std::array<Datum, INDEX_MAX_KEYS> values;
    std::array<bool, INDEX_MAX_KEYS> nulls;
    FormIndexDatum(info, slot_, state_, values.data(), nulls.data());
    index_insert(relation, values.data(), nulls.data(), &tid, table_,
                 info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, info);
  }
  ResetExprContext(context);
}

}  // namespace livemv
