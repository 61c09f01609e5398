// Brings a view's rows up to date with ordinary deletions and insertions, which block no reader.
// Nothing is written until the query has ended and the whole difference is known.
#include "catalog/progress.hpp"
#include "exec/bulk.hpp"
#include "exec/heap_writer.hpp"
#include "refresh/parallel_diff.hpp"

namespace livemv {
namespace {

using Outcomes = std::span<Spool* const>;

class DiffSink final : public Sink {
 public:
  DiffSink(Relation view, Diff& diff) : images_(RelationGetDescr(view)), diff_(diff) {}

  bool take(TupleTableSlot* row) override {
    diff_.add_computed(images_.image_of(row));
    return true;
  }
  void finish() override {}

 private:
  Images images_;
  Diff& diff_;
};

Tuplesortstate* sort_deletions(Outcomes outcomes) {
  Tuplesortstate* sort = tuplesort_begin_datum(INT8OID, Int8LessOperator, InvalidOid, false,
                                               work_mem, nullptr, TUPLESORT_NONE);
  for (const Spool* outcome : outcomes) {
    outcome->read(to_delete, [&](Bytes record) {
      auto tid = load<ItemPointerData>(record.data());
      tuplesort_putdatum(sort, Int64GetDatum(itemptr_encode(&tid)), false);
    });
  }
  tuplesort_performsort(sort);
  return sort;
}

// Rows are deleted in the order of the heap, so that each page is read and logged once.
uint64 delete_rows(Relation view, Snapshot snapshot, Outcomes outcomes, RowChanged changed) {
  Tuplesortstate* sort = sort_deletions(outcomes);
  TupleTableSlot* row = table_slot_create(view, nullptr);
  uint64 count = 0;
  for (; const std::optional<Datum> next = bulk::next_sorted_datum(sort); count++) {
    const Datum encoded = *next;
    CHECK_FOR_INTERRUPTS();
    ItemPointerData tid;
    itemptr_decode(&tid, DatumGetInt64(encoded));
    if (!table_tuple_fetch_row_version(view, &tid, snapshot, row)) {
      elog(ERROR, "a row of \"%s\" vanished during its merge", RelationGetRelationName(view));
    }
    changed(row, -1);
    count_row();
    simple_table_tuple_delete(view, &tid, snapshot);
  }
  ExecDropSingleTupleTableSlot(row);
  tuplesort_end(sort);
  return count;
}

uint64 insert_rows(Relation view, Outcomes outcomes, RowChanged changed) {
  HeapWriter writer(view);
  const Images images(RelationGetDescr(view));
  TupleTableSlot* slot = MakeSingleTupleTableSlot(RelationGetDescr(view), &TTSOpsVirtual);
  Scratch scratch;
  uint64 count = 0;
  for (const Spool* outcome : outcomes) {
    outcome->read(to_insert, [&](Bytes image) {
      scratch.run([&] {
        images.restore(image, slot);
        const Row row = row_of(slot);
        writer.index(row, writer.insert(row), Reindex::all);
        changed(slot, +1);
      });
      count_row();
      count++;
    });
  }
  ExecDropSingleTupleTableSlot(slot);
  return count;
}

// Deletions come first, or a changed row would collide with its old self in a unique index.
RefreshCounts apply(const Fill& fill, Relation view, Outcomes outcomes, RowChanged changed) {
  const auto any = [&](Outcome part) {
    return std::ranges::any_of(outcomes, [&](Spool* spool) { return spool->bytes_in(part) > 0; });
  };
  Assert(!IsInParallelMode());  // the query and the diff have ended
  RefreshCounts counts;
  enter_phase(Phase::applying);
  if (any(to_delete)) counts.deleted = delete_rows(view, fill.snapshot, outcomes, changed);
  if (any(to_insert)) counts.inserted = insert_rows(view, outcomes, changed);
  for (Spool* outcome : outcomes) outcome->close();
  return counts;
}

// A small view needs no file and no shared memory.
RefreshCounts merge_alone(const Fill& fill, const FillPlan& plan, Relation view, double bytes,
                          RowChanged changed) {
  Spool outcome(outcome_partitions);
  int workers = 0;
  {
    Tally tally;
    Diff diff(tally, outcome, bytes, 0);
    DiffSink sink(view, diff);
    workers = run_fill(fill, plan, sink);
    enter_phase(Phase::comparing);
    scan_stored(table_beginscan(view, fill.snapshot, 0, nullptr),
                [&](Bytes record) { diff.add_stored(record); });
    diff.finish();
  }
  RefreshCounts counts = apply(fill, view, std::array{&outcome}, changed);
  counts.workers = workers;
  return counts;
}

RefreshCounts merge_in_parallel(const Fill& fill, const FillPlan& plan, Relation view, double bytes,
                                RowChanged changed) {
  const ParallelOutcome outcome = diff_in_parallel(fill, plan, view, bytes);
  RefreshCounts counts = apply(fill, view, {outcome.spools.data(), outcome.spools.size()}, changed);
  counts.workers = outcome.workers;
  dsm_detach(outcome.segment);
  return counts;
}

// The stored rows are usually the better guess, unless the view is about to grow.
double estimate_bytes(const FillPlan& plan, Relation view) {
  const Plan* top = plan.statement->planTree;
  const double stored = static_cast<double>(RelationGetNumberOfBlocks(view)) * BLCKSZ / 2;
  return std::max(stored, top->plan_rows * top->plan_width);
}

}  // namespace

RefreshCounts merge_rows(const Fill& fill, RowChanged changed) {
  MemoryContext caller = CurrentMemoryContext;
  const auto report = [&](TupleTableSlot* row, int weight) {
    const InContext in(caller);
    changed(row, weight);
  };
  return with_view(fill, [&](Relation view) {
    const FillPlan plan = plan_fill(fill, true);
    const double bytes = estimate_bytes(plan, view);
    const bool parallel = plan.gather != nullptr || workers_for_diff(view) > 0;
    return (parallel ? merge_in_parallel : merge_alone)(fill, plan, view, bytes, report);
  });
}

}  // namespace livemv
