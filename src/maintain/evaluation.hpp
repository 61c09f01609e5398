// One run of a program, in the active snapshot. Folding and compensating are both this: they differ
// in what they do with a stored stage's delta, before the stages after it run.
#pragma once

#include "capture/horizon.hpp"
#include "capture/pending.hpp"
#include "maintain/maintain.hpp"
#include "maintain/prepared.hpp"
#include "maintain/stages/delta.hpp"
#include "maintain/stages/filter.hpp"
#include "maintain/storage/stored_rows.hpp"

namespace livemv {

// 0 for up to 4 rows, 1 for up to 32, 2 for up to 256, and so on.
inline uint32 size_class(uint64 rows) { return std::bit_width(std::max<uint64>(rows, 1) - 1) / 3; }

// Signed rows that a plan reads by name.
struct NamedDelta {
  const char* name;
  Delta* rows;

  // An entry that reads them, and has the weight after their own columns.
  RangeTblEntry* entry() const;
};

class Evaluation {
 public:
  // With no `pending`, every stage is recomputed. Then, or if it `ticks`, the view's clock is set
  // to the transaction's.
  Evaluation(Prepared& prepared, const PendingChanges* pending, bool ticks = true);
  ~Evaluation();
  Evaluation(const Evaluation&) = delete;
  Evaluation& operator=(const Evaluation&) = delete;

  // Keeps only the rows of each input's delta that pass its filter. They come from narrow_inputs,
  // and must outlive the evaluation.
  void narrow(const Vector<DeltaFilter>& filters);

  // Leaves a table's frozen rows out of its delta. The horizon must outlive the evaluation.
  void stop_at(Horizon& horizon) { horizon_ = &horizon; }

  // Whether a stored stage has anything to do.
  bool is_reached(InputId stage) const;
  // A stored stage's delta. Null if that takes recomputing it from a source, and `may_recompute` is
  // false. The stages before it must have had their turn.
  Delta* evaluate(InputId id, StoredRows& stored, bool may_recompute = true);
  // What turns a stage's stored rows into those of a query that the rewriter has seen.
  Delta& difference(InputId id, Query* query, StoredRows& stored);
  // Later stages read this stored stage, or this source, through an overlay.
  void read_through(InputId input, const Overlay& overlay);
  // The source is a lagging view, and this delta of its rows adds to its pending changes.
  void inherit(InputId source, Delta& upstream);

  // The UNION ALL of a stage's queries, over its inputs as they are now.
  Query* whole_query(InputId stage) const;
  // The same, for a plan that runs outside this evaluation.
  Query* standalone_query(InputId stage) const;

  bool recomputed_a_stage() const { return recomputed_; }

  // What follows is for the stages.

  const Program& program() const { return prepared_.program; }
  Prepared& prepared() const { return prepared_; }

  // The rows of an input that are wanted.
  const DeltaFilter& filter(InputId input) const;

  // Whether a foreign key proves that the change to this leaf joins nothing.
  bool is_unreferenced(const Query* query, int leaf);

  // What the clock's moving does to one of the stages' queries. Null if it does nothing.
  const Tick* tick_of(const Query* query) const;

  // The ranges that are pending for the tables which a stage reads with no stored stage between.
  Vector<LostRange> lost_ranges(InputId stage) const;

  // An upper bound on the changed rows that reach an input.
  uint64 change_count(InputId input) const;
  // These two give an input's change. Only delta() is sure to have netted it.
  void stream(InputId input, RowSink sink);
  Delta& delta(InputId input);
  NamedDelta named_delta(InputId input) {
    return {prepared_.inputs[input].delta_name, &delta(input)};
  }
  // A copy of the query whose leaves read their inputs as they are now. Where `other` returns an
  // entry for a leaf, that is read instead. The query itself reads the clock at `moment`.
  Query* instantiate(const Query* query, Moment moment,
                     FunctionRef<RangeTblEntry*(int rtindex, InputId input)> other) const;
  Query* instantiate(const Query* query, Moment moment = Moment::after) const;

  KeptPlan plan(PlanKey key, FunctionRef<Query*()> build);
  // `deltas` are those that the plan reads. It may also read the rows that were last offered.
  void run(KeptPlan plan, ParamListInfo parameters, FunctionRef<bool(Row)> visit,
           std::span<const NamedDelta> deltas = {});
  void offer(const char* name, TupleDesc columns, Tuplestorestate* rows);
  void run_whole(InputId stage, RowSink sink);  // gives the rows of whole_query(stage)
  // Whether a stage's turn would cost twice as much as recomputing it.
  bool is_too_dear(InputId stage, Cost cost);
  // Gives up, and returns false, if so.
  bool can_afford(InputId stage, Cost cost);

  // Notes that equal keys with different images, such as 1.0 and 1.00, have met in one group.
  void note_collision(TupleDesc columns, int column) {
    ++collisions;
    collided_column = NameStr(TupleDescAttr(columns, column)->attname);
  }
  uint64 collisions = 0;
  const char* collided_column = nullptr;

  // A stage sets this when going on would cost more than recomputing it. Its loops then stop.
  bool gave_up = false;

 private:
  struct Input {
    Delta* delta = nullptr;
    Delta* inherited = nullptr;
    std::optional<Cost> recomputation_cost;
    const DeltaFilter* filter = nullptr;
    // Whether the filter has dropped a row that came, and one that went.
    bool dropped_addition = false;
    bool dropped_removal = false;
    bool notices_tick = false;  // in its own queries
  };

  void with_own_clock(FunctionRef<void()> work) const;
  Delta* take_turn(InputId id, StoredRows& stored, bool may_recompute);
  Delta* new_delta(InputId input);
  Delta* filtered(InputId input, Delta* whole);
  Delta* without_frozen_rows(Delta* whole, bool is_recomputed);
  void derive(InputId input, RowSink sink);
  void derive_unfiltered(InputId input, RowSink sink);
  // What the planner would put on recomputing a stored stage and comparing the result.
  Cost recomputation_cost(InputId stage);
  RangeTblEntry* current_entry(InputId input) const;
  bool reads_source(InputId stage, std::optional<Oid> table = {}) const;
  QueryEnvironment* environment();

  Prepared& prepared_;
  SubTransactionId outer_run_ = std::exchange(prepared_.running_in, GetCurrentSubTransactionId());
  const PendingChanges* pending_;
  Clock clock_;
  MemoryContext context_ = CurrentMemoryContext;
  Vector<Input> inputs_;
  DeltaFilter no_filter_;
  Vector<Delta*> deltas_;
  Set<InputId> overlaid_;
  uint32 overlay_set_ = 0;
  QueryEnvironment* environment_ = nullptr;
  bool recomputed_ = false;
  Horizon* horizon_ = nullptr;
};

}  // namespace livemv
