// The recursive stage. Its rows T are those of a base, and of a step S that is linear in T. A
// change starts as that of the base, and that of the step over the stored rows. It then goes
// through the step in its new state, round after round, until nothing is left.
//
// Under UNION ALL, those signed rows are the delta. Under UNION they cannot be, because rows on a
// cycle would keep each other alive. Each stored row counts its derivations from the base and from
// the step, and a turn has two phases (Hu, Motik and Horrocks, arXiv 1711.03987):
//
//   links 1>2, 2>3, 3>2, 1>3; reached from 1: 2 and 3, each by two links      -(1>2)
//
//   1. A row that loses a derivation leaves, unless the base gives it. 2 leaves, and so does 3.
//   2. A row that still has one comes back. 3 does, by 1>3, and then 2, by 3>2.
#include "analysis/aggregate/calls.hpp"
#include "maintain/compile/compiler.hpp"
#include "maintain/evaluation.hpp"

namespace livemv {
namespace {

constexpr Cost cost_per_round = 2;
constexpr Cost cost_per_derived_row = 0.25;
constexpr Cost cost_per_replayed_event = 0.1;

struct Recursion {
  Query* base;
  Query* step;
  int self;
  int width;  // of the CTE
  bool is_distinct;
};

// Signed rows of the CTE, in a context of their own.
class Frontier {
 public:
  explicit Frontier(const StageRun& run, int width)
      : input_(run.evaluation.prepared().inputs[run.id]), width_(width) {
    clear();
  }
  ~Frontier() {
    rows_.reset();
    MemoryContextDelete(context_);
  }
  Frontier(const Frontier&) = delete;
  Frontier& operator=(const Frontier&) = delete;

  void add(Row row, int64 weight) {
    const RowBuffer stored(input_.columns->natts);
    stored.fill(row, width_);
    for (int i = width_; i < input_.columns->natts; ++i) stored.set(i, 0, true);
    rows_->add(stored, weight);
    pfree(stored.values);
  }
  Delta& sealed() { return rows_->seal(), *rows_; }
  void clear() {
    rows_.reset();
    MemoryContextReset(context_);
    const InContext scope(context_);
    rows_.emplace(input_.columns, input_.image);
  }

 private:
  const PreparedInput& input_;
  int width_;
  MemoryContext context_ = create_context(CurrentMemoryContext, "livemv frontier");
  std::optional<Delta> rows_;
};

// One turn's rounds. They may never end where a change has made a cycle that no root reaches, and
// so are always weighed against a recomputation.
class Rounds {
 public:
  Rounds(const StageRun& run, const Recursion& how) : run_(run), how_(how) {}

  void start(RowSink from_base, RowSink from_step) const {
    linear_change(run_.evaluation, how_.base, from_base);
    linear_change(run_.evaluation, how_.step, from_step);
  }

  // Returns false if there are no rows, or if the stage has given up.
  bool step(Delta& rows, RowSink sink) {
    if (rows.size() == 0 || !run_.evaluation.can_afford(run_.id, spent_ += cost_per_round))
      return false;
    Scratch().run([&] {
      linear_term(run_.evaluation, how_.step, how_.self, rows, [&](Row row, int64 weight) {
        sink(row, weight);
        spent_ += cost_per_derived_row;
      });
    });
    return true;
  }

  void charge(Cost cost) { spent_ += cost; }

 private:
  const StageRun& run_;
  const Recursion& how_;
  Cost spent_ = 0;
};

void change_bag(const StageRun& run, const Recursion& how) {
  Rounds rounds(run, how);
  Frontier one(run, how.width);
  Frontier other(run, how.width);
  Frontier* next = &one;
  const auto collect = [&](Row row, int64 weight) { next->add(row, weight); };
  rounds.start(collect, collect);
  for (bool more = true; more;) {
    Delta& rows = std::exchange(next, next == &one ? &other : &one)->sealed();
    next->clear();
    rows.scan(run.delta.sink());
    more = rounds.step(rows, collect);
  }
}

// The turn of a stage under UNION. What it knows of a row is a sum of events. For the rows that
// work_mem has no room for, it keeps the events in a file, and sums them anew in each round.
class SetTurn {
 public:
  SetTurn(const StageRun& run, const Recursion& how)
      : run_(run), how_(how), rounds_(run, how), touched_(run.stage.columns, key()) {}
  ~SetTurn() {
    if (events_ != nullptr) tuplestore_end(events_);
  }
  SetTurn(const SetTurn&) = delete;
  SetTurn& operator=(const SetTurn&) = delete;

  void run() {
    rounds_.start([&](Row row, int64 weight) { touch(row, weight, from_base); },
                  [&](Row row, int64 weight) { touch(row, weight, from_step); });
    propagate(-1, [](const Fact& fact) {
      return fact.is_present && fact.has_lost && fact.counts[from_base] == 0;
    });
    waiting_ = all_;
    propagate(1, [](const Fact& fact) {
      return !fact.is_present && fact.counts[from_base] + fact.counts[from_step] > 0;
    });
    if (run_.evaluation.gave_up) return;
    const auto emit_change = [&](const Fact& fact) {
      if (fact.stored) emit(fact.row, *fact.stored, -1);
      if (fact.is_present) emit(fact.row, fact.counts, 1);
    };
    Scratch scratch(few_rows);
    for (const Fact* fact : all_) scratch.run([&] { emit_change(*fact); });
    replay(emit_change);
  }

 private:
  // A row gains or loses derivations, or it comes or leaves.
  enum Event { from_base, from_step, moved };
  using Counts = std::array<int64, 2>;
  struct Fact {
    Row row;
    std::optional<Counts> stored;
    Counts counts{};
    bool is_present = false;
    bool has_lost = false;
    bool is_waiting = false;

    void add(Event event, int64 weight) {
      if (event == moved) return void(is_present = !is_present);
      counts[event] += weight;
      has_lost |= weight < 0;
    }
  };

  const RowKey& key() const { return run_.evaluation.prepared().inputs[run_.id].locator.front(); }

  Fact* fact_of(Grouper::Group& group, MemoryContext context) const {
    if (group.state != nullptr) return static_cast<Fact*>(group.state);
    auto* fact = new (MemoryContextAlloc(context, sizeof(Fact))) Fact{group.key};
    run_.stored.find_group(group.key, [&](Row stored) {
      fact->counts = {DatumGetInt64(stored.values[how_.width]),
                      DatumGetInt64(stored.values[how_.width + 1])};
      fact->stored = fact->counts;
      fact->is_present = true;
    });
    return static_cast<Fact*>(group.state = fact);
  }

  void touch(Row row, int64 weight, Event event) {
    Grouper::Group* group = touched_.group_in_table(row);
    if (group == nullptr) return put_aside(row, weight, event);
    const bool is_new = group->state == nullptr;
    Fact* fact = fact_of(*group, touched_.context());
    if (is_new) all_.push_back(fact);
    fact->add(event, weight);
    if (event != moved && !std::exchange(fact->is_waiting, true)) waiting_.push_back(fact);
  }

  // An event is a row of the stage, with its kind and its weight in the place of the counts.
  void put_aside(Row row, int64 weight, Event event) {
    if (events_ == nullptr) {
      const InContext scope(context_);
      events_ = tuplestore_begin_heap(false, false, work_mem);
    }
    const RowBuffer entry = with_counts(row, {event, weight});
    tuplestore_putvalues(events_, run_.stage.columns, entry.values, entry.nulls);
  }

  // Visits the rows that have been put aside.
  void replay(FunctionRef<void(const Fact&)> visit) {
    if (events_ == nullptr) return;
    rounds_.charge(cost_per_replayed_event * static_cast<double>(tuplestore_tuple_count(events_)));
    Scratch().run([&] {
      Grouper facts(run_.stage.columns, key());
      const auto absorb = [&](Grouper::Group& group, Row entry, int64 weight) {
        fact_of(group, facts.context())
            ->add(static_cast<Event>(DatumGetInt64(entry.values[how_.width])), weight);
      };
      scan_tuplestore(events_, run_.stage.columns, [&](Row entry) {
        facts.add(entry, DatumGetInt64(entry.values[how_.width + 1]), absorb);
      });
      facts.finish(absorb, [&](Grouper::Group& group) { visit(*static_cast<Fact*>(group.state)); });
    });
  }

  // Has the rows that pass a test come or leave, and then those that this makes pass it.
  void propagate(int weight, FunctionRef<bool(const Fact&)> moves) {
    Frontier frontier(run_, how_.width);
    const auto try_to_move = [&](const Fact& fact) {
      if (moves(fact)) frontier.add(fact.row, weight);
    };
    for (bool more = !run_.evaluation.gave_up; more;) {
      frontier.clear();
      for (Fact* fact : waiting_) {
        fact->is_waiting = false;
        try_to_move(*fact);
      }
      waiting_.clear();
      replay(try_to_move);
      Delta& rows = frontier.sealed();
      rows.scan([&](Row row, int64 /*weight*/) { touch(row, weight, moved); });
      more = rounds_.step(rows, [&](Row row, int64 change) { touch(row, change, from_step); });
    }
  }

  RowBuffer with_counts(Row row, const Counts& counts) const {
    const RowBuffer stored(how_.width + 2);
    stored.fill(row, how_.width);
    for (const int count : {0, 1}) stored.set(how_.width + count, Int64GetDatum(counts[count]));
    return stored;
  }

  void emit(Row row, const Counts& counts, int weight) const {
    run_.delta.add(with_counts(row, counts), weight);
  }

  const StageRun& run_;
  const Recursion& how_;
  Rounds rounds_;
  MemoryContext context_ = CurrentMemoryContext;
  Grouper touched_;
  Tuplestorestate* events_ = nullptr;
  Vector<Fact*> all_;
  Vector<Fact*> waiting_;
};

class RecursiveStage final : public StageKind {
 public:
  explicit RecursiveStage(const Recursion& how)
      : StageKind({.id = KindId::recursive,
                   .joins = {how.base, how.step},
                   .follows_clock = true,
                   .key_is_exact = how.is_distinct,
                   .cost_per_change = 5,
                   .cost_per_recomputed_row = 0.4}),
        how_(how) {}

  void change(const StageRun& run) override {
    how_.is_distinct ? SetTurn(run, how_).run() : change_bag(run, how_);
  }

  DeltaFilter filter_for_queries(const Stage&, const DeltaFilter&) const override { return {}; }

  Explanation explain(const Program&, const Stage&, InputId) const override {
    return {Explanation::recursive, "a change costs the rows that the recursion derives from it"};
  }

 private:
  Recursion how_;
};

// Each row of the CTE, and how often the base and the step give it.
Query* counting_query(const Query* base, const Query* step, int self, int width) {
  List* arms = list_of(copy(base), copy(step));
  rte_at(nth<Query>(arms, 1), self)->self_reference = false;
  for (Query* arm : each<Query>(arms)) add_output(arm, makeBoolConst(arm == linitial(arms), false));
  Query* query = select_all(subquery_entry(union_all(arms)));
  Expr* is_base = nth<TargetEntry>(query->targetList, width)->expr;
  query->targetList = list_truncate(query->targetList, width);
  group_by_outputs(query, width);
  add_output(query, count_rows(is_base));
  add_output(query, count_rows(make_notclause(is_base)));
  return query;
}

}  // namespace

Stage recursive_stage(const Program& program, const CommonTableExpr* cte, Query* base, Query* step,
                      int self) {
  const auto* stated = cast<SetOperationStmt>(cast<Query>(cte->ctequery)->setOperations);
  const int width = list_length(base->targetList);
  Query* body = union_all(list_of(copy(base), copy(step)));
  cast<SetOperationStmt>(body->setOperations)->all = stated->all;
  cast<SetOperationStmt>(body->setOperations)->groupClauses = copy(stated->groupClauses);

  CommonTableExpr* lowered = copy(cte);
  lowered->ctequery = as_node(body);
  Query* query = select_cte(lowered, rte_at(step, self));
  if (!stated->all) {
    List* ctes = query->cteList;
    query = counting_query(base, step, self, width);
    query->cteList = ctes;
    query->hasRecursive = true;
  }

  TupleDesc columns = output_columns(query);
  Query* over_stored = copy(step);
  *rte_at(over_stored, self) = *program.leaf_for_next(columns);
  const Recursion how{base, over_stored, self, width, !stated->all};
  return {create<RecursiveStage>(how),
          {query},
          columns,
          how.is_distinct ? first_columns(width) : Columns(),
          how.is_distinct};
}

}  // namespace livemv
