// A diff in which no row passes between processes until it is known to have changed.
//
// 1. Each process that runs the query writes its rows' images to a spool, partitioned by hash.
// 2. A second set of workers shares a scan of the view, and spools the stored rows likewise.
// 3. They take one partition at a time, diff it across all the spools, and spool the outcome.
//
// The second set does not depend on the query's plan, so it also helps a query that is serial.
#include "refresh/parallel_diff.hpp"

#include "catalog/progress.hpp"
#include "pg/catalogs.hpp"

namespace livemv {
namespace {

constexpr uint64 segment_key = 1;
constexpr uint64 scan_key = 2;
constexpr int scanning_phase = 0;

enum Kind { computed_kind, stored_kind, outcome_kind, kinds };
constexpr std::array<const char*, kinds> kind_names = {"computed", "stored", "outcome"};

struct Shared {
  Oid view;
  int partitions;
  SharedFileSet files;
  std::array<pg_atomic_uint32, kinds> spools;  // how many there are of each kind
  Barrier barrier;
  pg_atomic_uint32 next_partition;
};

Shared* attach(dsm_segment* segment) {
  auto* shared = static_cast<Shared*>(dsm_segment_address(segment));
  SharedFileSetAttach(&shared->files, segment);
  return shared;
}

int partitions_of(const Shared* shared, Kind kind) {
  return kind == outcome_kind ? outcome_partitions : shared->partitions;
}

Spool* create_spool(Shared* shared, Kind kind) {
  const uint32 number = pg_atomic_fetch_add_u32(&shared->spools[kind], 1);
  return create<Spool>(partitions_of(shared, kind),
                       Spool::Name{&shared->files.fs, kind_names[kind], number});
}

void publish(Spool* spool) {
  spool->seal();
  spool->close();
}

Vector<Spool*> open_spools(Shared* shared, Kind kind) {
  Vector<Spool*> spools;
  for (uint32 number = 0; number < pg_atomic_read_u32(&shared->spools[kind]); number++) {
    spools.push_back(
        Spool::open(partitions_of(shared, kind), {&shared->files.fs, kind_names[kind], number}));
  }
  return spools;
}

class PartitionSink final : public Sink {
 public:
  explicit PartitionSink(Shared* shared)
      : view_(table_open(shared->view, AccessShareLock)),
        images_(RelationGetDescr(view_)),
        spool_(create_spool(shared, computed_kind)) {}

  bool take(TupleTableSlot* row) override {
    const Bytes image = images_.image_of(row);
    spool_->add(spool_->partition_of(hash_image(image, 0)), image);
    return true;
  }

  void finish() override {
    publish(spool_);
    table_close(view_, AccessShareLock);
  }

 private:
  Relation view_;
  Images images_;
  Spool* spool_;
};

void spool_stored_rows(Shared* shared, ParallelTableScanDesc scan) {
  Relation view = table_open(shared->view, AccessShareLock);
  Spool* spool = create_spool(shared, stored_kind);
  scan_stored(table_beginscan_parallel(view, scan), [&](Bytes record) {
    spool->add(spool->partition_of(hash_image(image_in(record), 0)), record);
  });
  publish(spool);
  table_close(view, AccessShareLock);
}

void diff_partitions(Shared* shared) {
  const Vector<Spool*> computed = open_spools(shared, computed_kind);
  const Vector<Spool*> stored = open_spools(shared, stored_kind);
  Spool* outcome = create_spool(shared, outcome_kind);
  Tally tally;
  for (;;) {
    const auto partition = static_cast<int>(pg_atomic_fetch_add_u32(&shared->next_partition, 1));
    if (partition >= shared->partitions) break;
    diff_partition({computed.data(), computed.size()}, {stored.data(), stored.size()}, partition,
                   tally, *outcome, 1);
  }
  publish(outcome);
  for (Spool* spool : computed) spool->close();
  for (Spool* spool : stored) spool->close();
}

// A worker may start late, or never: the barrier waits only for those that have attached.
void take_part(Shared* shared, ParallelTableScanDesc scan) {
  if (BarrierAttach(&shared->barrier) == scanning_phase) {
    spool_stored_rows(shared, scan);
    BarrierArriveAndWait(&shared->barrier, PG_WAIT_EXTENSION);
  }
  BarrierDetach(&shared->barrier);
  diff_partitions(shared);
}

// Returns the workers launched.
int diff_with_workers(dsm_segment* segment, Relation view, Snapshot snapshot) {
  const int wanted = workers_for_diff(view);
  const size_t scan_size = table_parallelscan_estimate(view, snapshot);

  EnterParallelMode();
  ParallelContext* context = CreateParallelContext("livemv", "livemv_diff_worker", wanted);
  shm_toc_estimate_chunk(&context->estimator, sizeof(dsm_handle));
  shm_toc_estimate_chunk(&context->estimator, scan_size);
  shm_toc_estimate_keys(&context->estimator, 2);
  InitializeParallelDSM(context);

  auto* handle = static_cast<dsm_handle*>(shm_toc_allocate(context->toc, sizeof(dsm_handle)));
  *handle = dsm_segment_handle(segment);
  shm_toc_insert(context->toc, segment_key, handle);
  auto* scan = static_cast<ParallelTableScanDesc>(shm_toc_allocate(context->toc, scan_size));
  table_parallelscan_initialize(view, scan, snapshot);
  shm_toc_insert(context->toc, scan_key, scan);

  LaunchParallelWorkers(context);
  const int launched = context->nworkers_launched;
  take_part(static_cast<Shared*>(dsm_segment_address(segment)), scan);
  WaitForParallelWorkersToFinish(context);
  DestroyParallelContext(context);
  ExitParallelMode();
  return launched;
}

dsm_segment* create_shared(Oid view, double bytes) {
  dsm_segment* segment = dsm_create(sizeof(Shared), 0);
  auto* shared = static_cast<Shared*>(dsm_segment_address(segment));
  shared->view = view;
  shared->partitions = Spool::partitions_for(bytes);
  SharedFileSetInit(&shared->files, segment);
  for (pg_atomic_uint32& count : shared->spools) pg_atomic_init_u32(&count, 0);
  BarrierInit(&shared->barrier, 0);
  pg_atomic_init_u32(&shared->next_partition, 0);
  return segment;
}

}  // namespace

Sink* open_partition_sink(dsm_segment* segment) { return create<PartitionSink>(attach(segment)); }

// As in a parallel scan, there is one more worker each time the view is three times as large.
int workers_for_diff(Relation view) {
  if (!IsUnderPostmaster || !is_heap_method(view->rd_rel->relam)) return 0;
  int workers = RelationGetParallelWorkers(view, -1);
  if (workers < 0) {
    const double pages = RelationGetNumberOfBlocks(view);
    workers = 0;
    for (double step = Max(min_parallel_table_scan_size, 1); step <= pages; step *= 3) workers++;
  }
  return Min(workers, max_parallel_workers_per_gather);
}

ParallelOutcome diff_in_parallel(const Fill& fill, const FillPlan& plan, Relation view,
                                 double bytes) {
  dsm_segment* segment = create_shared(fill.view, bytes);
  auto* shared = static_cast<Shared*>(dsm_segment_address(segment));
  if (plan.gather != nullptr) add_worker_sinks(plan, SinkKind::partitions, segment);
  const int query_workers = run_fill(fill, plan, *create<PartitionSink>(shared));
  enter_phase(Phase::comparing);
  const int diff_workers = diff_with_workers(segment, view, fill.snapshot);
  return {open_spools(shared, outcome_kind), segment, Max(query_workers, diff_workers)};
}

extern "C" PGDLLEXPORT void livemv_diff_worker(dsm_segment* /*context*/, shm_toc* toc) {
  dsm_segment* segment =
      attach_segment(*static_cast<dsm_handle*>(shm_toc_lookup(toc, segment_key, false)));
  take_part(attach(segment),
            static_cast<ParallelTableScanDesc>(shm_toc_lookup(toc, scan_key, false)));
  dsm_detach(segment);
}

}  // namespace livemv
