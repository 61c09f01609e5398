// Runs a view's program for a reader: each stored stage's delta becomes an overlay, through which
// the later stages read it. A lagging view upstream is one more input with an overlay.
//
// The work runs under a deadline, since no estimate knows how many rows a change will join. A run
// that was slow is remembered, and compensation_cost then keeps the next readers from paying again.
#include "capture/freshness.hpp"
#include "catalog/settings.hpp"
#include "locking/fold_locks.hpp"
#include "maintain/evaluation.hpp"
#include "maintain/overlay/narrowing.hpp"
#include "pg/deadline.hpp"
#include "pg/lock_budget.hpp"
#include "pg/locks.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

int reader_memory() {
  return temp_file_limit >= 0 ? std::max(work_mem, maintenance_work_mem) : work_mem;
}

Overlay empty_overlay() { return {begin_reader_store(), begin_reader_store()}; }

void end_overlay(const Overlay& overlay) {
  tuplestore_end(overlay.hidden);
  tuplestore_end(overlay.added);
}

// An overlay that outlives the subtransaction which fills it. Ending a tuplestore writes out its
// buffer, and so would fail again where space has run out. Its files get an owner of their own,
// which can close them unwritten.
class LastingOverlay {
 public:
  LastingOverlay() : owner_(ResourceOwnerCreate(CurrentResourceOwner, "livemv overlay")) {
    with_value(CurrentResourceOwner, owner_, [&] { overlay = empty_overlay(); });
  }

  // Whether it uses up some of temp_file_limit, all of which the query may need.
  bool takes_from_query() const { return temp_file_limit >= 0 && has_files(); }

  // Writes out the buffers now, so that the query which reads the overlay needs no more space.
  void flush() const {
    for (Tuplestorestate* store : {overlay.hidden, overlay.added}) {
      if (tuplestore_in_memory(store)) continue;
      tuplestore_advance(store, true);
      tuplestore_rescan(store);
    }
  }

  Overlay keep() const {
    if (!has_files()) ResourceOwnerDelete(owner_);
    return overlay;
  }

  void discard() const {
    if (!has_files()) end_overlay(overlay);
    discard_resources(owner_);
  }

  Overlay overlay{};

 private:
  bool has_files() const {
    return !tuplestore_in_memory(overlay.hidden) || !tuplestore_in_memory(overlay.added);
  }

  ResourceOwner owner_;
};

// The executor hashes the hidden rows, and cannot spill them.
uint64 most_hidden_rows() { return get_hash_memory_limit() / 64; }

bool fill_overlay(const Overlay& overlay, Delta& delta, StoredRows& stored, TupleDesc columns) {
  TupleDesc tids = hidden_columns();
  uint64 hidden = 0;
  bool fits = true;
  delta.scan([&](Row row, int64 weight) {
    fits = fits && (weight < 0 || !is_too_large(columns, row));
    if (!fits) return;
    if (weight < 0 && (hidden += -weight) <= most_hidden_rows()) {
      stored.locate(row, -weight, [&](ItemPointer tid) {
        Datum value = PointerGetDatum(tid);
        bool is_null = false;
        tuplestore_putvalues(overlay.hidden, tids, &value, &is_null);
      });
    }
    for (; weight > 0; --weight) {
      CHECK_FOR_INTERRUPTS();
      tuplestore_putvalues(overlay.added, columns, const_cast<Datum*>(row.values),
                           const_cast<bool*>(row.nulls));
    }
  });
  return fits && hidden <= most_hidden_rows();
}

class Compensation {
 public:
  ~Compensation() {
    for (const Overlay& overlay : overlays_) end_overlay(overlay);
    for (Evaluation* evaluation : evaluations_) std::destroy_at(evaluation);
  }

  // Fills `overlay` and sets `delta` to the view's, if it has one. Returns false if it cannot.
  bool run(const LiveView& view, const DeltaFilter& wanted, const Overlay& overlay, Delta*& delta) {
    check_stack_depth();
    const Vector<DeltaFilter>* filters = nullptr;
    if (!wanted.is_empty()) {
      as_owner(view, [&] {
        filters = create<Vector<DeltaFilter>>(narrow_inputs(prepared_for(view).program, wanted));
      });
    }
    for (const Oid upstream : view.upstream) {
      if (!compensate_upstream(upstream, wanted_of(upstream, view, filters))) return false;
    }
    const Journal journal(view, Access::peek);
    if (!journal.is_open()) return false;
    const PendingChanges pending(view, journal, GetActiveSnapshot());
    if (pending.must_recompute() != nullptr) return false;
    bool done = false;
    run_as_owner(view, [&] {
      evaluations_.push_back(create<Evaluation>(prepared_for(view), &pending));
      if (filters != nullptr) evaluations_.back()->narrow(*filters);
      if (const auto horizon = Horizon::of(view))
        evaluations_.back()->stop_at(*create<Horizon>(*horizon));
      done = inherit(*evaluations_.back()) && evaluate(*evaluations_.back(), overlay, delta);
    });
    // A source may have been truncated or rewritten before its lock was taken.
    return done && journal.sees_latest_generation(GetActiveSnapshot()) &&
           !has_begun_to_lose_partition(view);
  }

 private:
  struct Upstream {
    Overlay overlay;
    bool is_narrowed;
    Delta* delta = nullptr;
  };

  Overlay new_overlay() { return overlays_.emplace_back(empty_overlay()); }

  // The filter on the rows of a view upstream, in that view's own columns.
  static DeltaFilter wanted_of(Oid upstream, const LiveView& view,
                               const Vector<DeltaFilter>* filters) {
    const auto& inputs = view.definition->inputs();
    DeltaFilter wanted;
    if (filters == nullptr || std::ranges::count(inputs, upstream, &Source::relid) != 1)
      return wanted;
    const auto source = std::ranges::find(inputs, upstream, &Source::relid);
    for (ColumnComparison comparison : (*filters)[source - inputs.begin()].comparisons()) {
      comparison.column = source->columns[comparison.column] - 1;
      wanted.add(comparison);
    }
    return wanted;
  }

  // A view that is reached in a second way is computed whole, and so at most twice.
  bool compensate_upstream(Oid relid, const DeltaFilter& wanted) {
    const LiveView* view = find_live_view(relid);
    if (view == nullptr || view->on_stale() == OnStale::serve) return true;
    if (const auto known = upstream_.find(relid); known != upstream_.end()) {
      if (!known->second.is_narrowed) return true;
      upstream_.erase(known);
      return compensate_upstream(relid, {});
    }
    lock_relation(relid, AccessShareLock);
    const Standing standing = freshness(*view, GetActiveSnapshot()).standing;
    if (standing != Standing::pending) return standing == Standing::fresh;
    Upstream upstream{new_overlay(), !wanted.is_empty()};
    if (!run(*view, wanted, upstream.overlay, upstream.delta)) return false;
    upstream_.emplace(relid, upstream);
    return true;
  }

  bool has_lagging_member(const Source& source) const {
    return !upstream_.empty() && std::ranges::any_of(source.members, [&](const Member& member) {
      return upstream_.contains(member.relid);
    });
  }

  bool inherit(Evaluation& evaluation) {
    const Program& program = evaluation.program();
    for (InputId input = 0; input < program.source_count(); ++input) {
      const Source& source = program.source(input);
      if (has_lagging_member(source)) return false;
      const auto found = upstream_.find(source.relid);
      if (found == upstream_.end() || found->second.delta == nullptr) continue;
      if (source.opaque) return false;
      evaluation.inherit(input, *found->second.delta);
      evaluation.read_through(input, found->second.overlay);
    }
    return true;
  }

  bool evaluate(Evaluation& evaluation, const Overlay& result, Delta*& result_delta) {
    const Program& program = evaluation.program();
    for (InputId id = program.source_count(); id < program.input_count(); ++id) {
      if (!program.is_stored(id) || !evaluation.is_reached(id)) continue;
      const PreparedInput& input = evaluation.prepared().inputs[id];
      StoredRows stored(input, AccessShareLock);
      Delta* delta = evaluation.evaluate(id, stored, false);
      if (delta == nullptr) return false;
      if (delta->size() == 0) continue;
      const Overlay overlay = id == program.view() ? result : new_overlay();
      if (!fill_overlay(overlay, *delta, stored, input.columns)) return false;
      if (id == program.view()) {
        result_delta = delta;
      } else {
        evaluation.read_through(id, overlay);
      }
    }
    return true;
  }

  Map<Oid, Upstream> upstream_;
  Vector<Overlay> overlays_;
  Vector<Evaluation*> evaluations_;
};

// A connection's first run compiles the view and plans its stages, which later ones do not.
TimestampTz deadline_for(std::optional<Cost> budget, TimestampTz start, bool is_warm) {
  const TimestampTz latest = halfway_to_timeout(start);
  if (!budget) return latest;
  const auto time =
      static_cast<int64>(std::min<double>(*budget * microseconds_per_cost, USECS_PER_DAY));
  return std::min(latest, start + time + settings::allowance() * (is_warm ? 1 : 6));
}

}  // namespace

Tuplestorestate* begin_reader_store() {
  return tuplestore_begin_heap(false, false, reader_memory());
}

std::optional<Overlay> compensate(const LiveView& view, Snapshot snapshot,
                                  const OverlayRequest& request) {
  const bool substitutes = request.substitutes;
  const bool is_warm = view.prepared != nullptr && view.prepared->has_compensated;
  const TimestampTz start = GetCurrentTimestamp();
  LastingOverlay result;
  bool done = false;
  const auto run = [&] {
    // A read by name has no budget, since running the definition would lock as many partitions.
    LockBudget budget{substitutes ? most_partition_locks() : SIZE_MAX, {}};
    Delta* delta = nullptr;
    with_value(work_mem, reader_memory(), [&] {
      within_lock_budget(budget, [&] {
        done = Compensation().run(view, DeltaFilter(request.conditions), result.overlay, delta);
      });
    });
    if (substitutes && result.takes_from_query()) done = false;
  };
  const ErrorData* error = attempt_until(deadline_for(request.budget, start, is_warm), [&] {
    PushActiveSnapshot(snapshot);
    // The overlay holds its values whole, so the query needs no lock on where they came from.
    releasing_locks([&] { without_waiting([&] { Scratch().run(run); }); });
    if (done) result.flush();
    PopActiveSnapshot();
  });
  if (error != nullptr) {
    discard_prepared(view);
    ereport(DEBUG1, errmsg_internal("livemv: reading the sources of %s after an error: %s",
                                    view.name, unpack_sql_state(error->sqlerrcode)));
  }
  done = done && error == nullptr;
  // A tenth of the allowance is not worth remembering, nor is the time that it took to warm up.
  const int64 excess = GetCurrentTimestamp() - start - settings::allowance() / 10;
  if (excess > 0 && request.budget && (is_warm || !done))
    note_slow_compensation(view.relid, request.conditions != NIL, excess);
  if (done && view.prepared != nullptr) view.prepared->has_compensated = true;
  if (done) return result.keep();
  result.discard();
  return std::nullopt;
}

Freshness exact_freshness(const LiveView& view, Snapshot snapshot) {
  const Freshness found = freshness(view, snapshot);
  const std::optional<Overlay> overlay = found.only_by_clock && !IsInParallelMode()
                                             ? compensate(view, snapshot, {.budget = 0})
                                             : std::nullopt;
  if (!overlay) return found;
  const bool is_empty = overlay->is_empty();
  end_overlay(*overlay);
  return is_empty ? Freshness{.keys_hold = found.keys_hold} : found;
}

}  // namespace livemv
