// Fills a new heap and swaps it in. The old one is untouched until then, so the query may read it.
#include "catalog/progress.hpp"
#include "exec/bulk.hpp"
#include "pg/catalogs.hpp"
#include "pg/heap_swaps.hpp"
#include "refresh/page_writer.hpp"
#include "refresh/sink.hpp"

namespace livemv {
namespace {

// What every process that fills the new heap shares.
struct NewHeap {
  Oid relid;
  TransactionId xid;
  CommandId command;
  pg_atomic_uint64 rows;
};

class PageSink final : public Sink {
 public:
  explicit PageSink(NewHeap* shared)
      : shared_(shared),
        heap_(table_open(shared->relid, RowExclusiveLock)),
        writer_(heap_, shared->xid, shared->command) {}

  bool take(TupleTableSlot* row) override { return writer_.add(row); }

  void finish() override {
    writer_.finish();
    pg_atomic_fetch_add_u64(&shared_->rows, static_cast<int64>(writer_.rows()));
    table_close(heap_, RowExclusiveLock);
  }

 private:
  NewHeap* shared_;
  Relation heap_;
  PageWriter writer_;
};

// This sink serves an access method whose pages we cannot build. Only the leader has one.
class InsertSink final : public Sink {
 public:
  explicit InsertSink(NewHeap* shared)
      : shared_(shared), table_(table_open(shared->relid, NoLock)), state_(GetBulkInsertState()) {}

  bool take(TupleTableSlot* row) override {
    table_tuple_insert(table_, row, shared_->command, options, state_);
    pg_atomic_fetch_add_u64(&shared_->rows, 1);
    return true;
  }

  void finish() override {
    FreeBulkInsertState(state_);
    table_finish_bulk_insert(table_, options);
    table_close(table_, NoLock);
  }

 private:
  static constexpr int options = TABLE_INSERT_SKIP_FSM | TABLE_INSERT_FROZEN;

  NewHeap* shared_;
  Relation table_;
  BulkInsertState state_;
};

RefreshCounts fill_new_heap(const Fill& fill, Oid relid, bool is_heap) {
  const FillPlan plan = plan_fill(fill, is_heap);
  dsm_segment* segment = plan.gather != nullptr ? dsm_create(sizeof(NewHeap), 0) : nullptr;
  auto* shared = static_cast<NewHeap*>(segment != nullptr ? dsm_segment_address(segment)
                                                          : palloc(sizeof(NewHeap)));
  shared->relid = relid;
  shared->xid = GetCurrentTransactionId();
  shared->command = GetCurrentCommandId(true);
  pg_atomic_init_u64(&shared->rows, 0);
  if (segment != nullptr) add_worker_sinks(plan, SinkKind::pages, segment);

  Sink* sink = is_heap ? static_cast<Sink*>(create<PageSink>(shared)) : create<InsertSink>(shared);
  RefreshCounts counts;
  counts.workers = run_fill(fill, plan, *sink);
  counts.inserted = pg_atomic_read_u64(&shared->rows);
  if (segment != nullptr) dsm_detach(segment);
  return counts;
}

// The swap carries these over to the view, so that the planner knows its size before any ANALYZE.
void record_size(Relation heap, uint64 rows) {
  const Oid relid = RelationGetRelid(heap);
  const auto pages = static_cast<int32>(RelationGetNumberOfBlocks(heap));
  if (pages == 0) return;  // a view that starts empty is likely to grow

  Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
  HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
  if (tuple == nullptr) elog(ERROR, "cache lookup failed for relation %u", relid);
  auto* form = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple));
  form->relpages = pages;
  form->relallvisible = pages;
  form->reltuples = static_cast<float4>(rows);
  CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
  table_close(catalog, RowExclusiveLock);
  CommandCounterIncrement();
}

void finish_pages(Oid relid, const RefreshCounts& counts) {
  Relation heap = table_open(relid, NoLock);
  mark_all_frozen(heap);
  record_size(heap, counts.inserted);
  table_close(heap, NoLock);
}

RefreshCounts fill_and_swap(const Fill& fill, Relation view) {
  Assert(CheckRelationLockedByMe(view, AccessExclusiveLock, true));
  // An open scan in this connection would lose its heap, or see frozen rows that are newer than it.
  CheckTableNotInUse(view, "REFRESH MATERIALIZED VIEW");
  if (!RelationIsPopulated(view)) SetMatViewPopulatedState(view, true);

  const char persistence = view->rd_rel->relpersistence;
  const bool is_heap = is_heap_method(view->rd_rel->relam);
  const Oid relid = make_new_heap(fill.view, view->rd_rel->reltablespace, view->rd_rel->relam,
                                  persistence, AccessExclusiveLock);
  LockRelationOid(relid, AccessExclusiveLock);

  const RefreshCounts counts = fill_new_heap(fill, relid, is_heap);
  if (is_heap) finish_pages(relid, counts);
  enter_phase(Phase::indexing);
  with_swaps(Swaps::known, [&] {
    finish_heap_swap(fill.view, relid, false, false, true, true, RecentXmin, ReadNextMultiXactId(),
                     persistence);
  });
  pgstat_count_truncate(view);
  pgstat_count_heap_insert(view, static_cast<PgStat_Counter>(counts.inserted));
  return counts;
}

}  // namespace

Sink* open_page_sink(dsm_segment* segment) {
  return create<PageSink>(static_cast<NewHeap*>(dsm_segment_address(segment)));
}

RefreshCounts swap_rows(const Fill& fill) {
  return with_view(fill, [&](Relation view) { return fill_and_swap(fill, view); });
}

}  // namespace livemv
