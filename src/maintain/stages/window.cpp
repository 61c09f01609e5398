// The window stage. It stores its input in an order, and a change costs the stretch of rows around
// it whose values may differ:
//
//   SELECT at, sum(x) OVER w, lag(x) OVER w ... WINDOW w AS (ORDER BY at)
//
//   stored   at    1   2   4   5        +(at 3, x 0)
//            x    10  10  10  10
//            sum  10  20  30  40        The sum of row 4 is as stored, so all later ones are too.
//            lag   -  10  10  10        Row 4 has a new lag, and row 5 is out of reach.
//
// A running value, like that sum, follows from the row before. A framed call, like that lag, is
// left to the server, which computes it over the stretch as it was and as it is. The stretch
// includes the frames of all rows that the change can reach. The rows at its edges get wrong
// values, but the same ones both times, and so cancel out.
#include "maintain/compile/compiler.hpp"
#include "maintain/stages/window_rules.hpp"
#include "pg/expressions.hpp"

namespace livemv {
namespace {

constexpr const char* stretches_name = "livemv stretches";

// A stretch is a partition of its own. The old rows' has an even number, and the new rows' the
// next.
Query* framed_query(const WindowRules& rules, TupleDesc stretch_columns) {
  Query* sorted = select_all(tuplestore_entry(stretches_name, stretch_columns, 100));
  const Vector<OrderKey> stretch{by_int8(rules.width)};
  Vector<OrderKey> keys = all_keys({stretch, rules.how.ordering.order});
  keys.push_back(by_int8(rules.number));
  sorted->sortClause = sort_clauses(sorted, keys);

  Query* query = select_all(subquery_entry(sorted));
  for (const auto& [call, frame] : rules.how.framed)
    add_window_call(query, call, frame, {stretch, rules.how.ordering.order});
  return query;
}

// Gathers the rows of stretches, and adds them to the stage's delta with their framed calls.
class Stretches {
 public:
  Stretches(const StageRun& run, const WindowRules& rules, TupleDesc columns)
      : run_(run), rules_(rules), columns_(columns) {
    if (!rules.how.framed.empty()) rows_ = tuplestore_begin_heap(false, false, work_mem);
  }
  ~Stretches() {
    if (rows_ != nullptr) tuplestore_end(rows_);
  }
  Stretches(const Stretches&) = delete;
  Stretches& operator=(const Stretches&) = delete;

  void start() { stretch_ += 2; }

  void add(Row row, int weight) {
    if (rows_ == nullptr) return run_.delta.add(row, weight);
    const RowBuffer tagged(rules_.width + 1);
    tagged.fill(row, rules_.width);
    tagged.set(rules_.width, Int64GetDatum(stretch_ + (weight > 0 ? 1 : 0)));
    tuplestore_putvalues(rows_, columns_, tagged.values, tagged.nulls);
  }

  void add_unchanged(Row row) {
    if (rows_ == nullptr) return;
    add(row, -1);
    add(row, 1);
  }

  void finish() {
    if (rows_ == nullptr || stretch_ == 0 || run_.evaluation.gave_up) return;
    Evaluation& evaluation = run_.evaluation;
    const KeptPlan plan =
        evaluation.plan({&rules_}, [&] { return framed_query(rules_, columns_); });
    evaluation.offer(stretches_name, columns_, rows_);
    const RowBuffer stored(rules_.columns->natts);
    evaluation.run(plan, nullptr, [&](Row row) {
      for (int i = 0; i < rules_.columns->natts; ++i)
        stored.set(i, row, i < rules_.width ? i : i + 1);
      run_.delta.add(stored, DatumGetInt64(row.values[rules_.width]) % 2 == 1 ? 1 : -1);
      return true;
    });
  }

 private:
  const StageRun& run_;
  const WindowRules& rules_;
  TupleDesc columns_;
  Tuplestorestate* rows_ = nullptr;
  int64 stretch_ = 0;
};

// A numbered row with its running values.
Row after(const WindowRules& rules, const HeldRow& previous, Row row) {
  const RowBuffer result = rules.numbered(row, rules.number_of(row));
  for (size_t i = 0; i < rules.how.running.size(); ++i) {
    const Windows::Running& running = rules.how.running[i];
    const int column = rules.number + 1 + static_cast<int>(i);
    const bool has_value = previous && !(*previous).nulls[column];
    const Datum value = has_value ? (*previous).values[column] : Int64GetDatum(0);
    switch (running.kind) {
      case Windows::Running::row_number:
        result.set(column, Int64GetDatum(DatumGetInt64(value) + 1));
        break;
      case Windows::Running::dense_rank:
        result.set(column,
                   Int64GetDatum(DatumGetInt64(value) + (rules.number_of(row) == 1 ? 1 : 0)));
        break;
      case Windows::Running::first_value:
        previous ? result.set(column, *previous, column) : result.set(column, row, running.column);
        break;
      case Windows::Running::aggregate:
        if (!has_value) {
          result.set(column, row, running.column);
        } else if (row.nulls[running.column]) {
          result.set(column, value);
        } else {
          result.set(column, FunctionCall2Coll(&rules.merges[i], running.merge->inputcollid, value,
                                               row.values[running.column]));
        }
        break;
    }
  }
  return result;
}

// Follows the rows away from a change, for as long as they belong to its stretch: first those whose
// frames hold the change, and then those that the frames of these hold.
class Extent {
 public:
  Extent(const WindowRules& rules, Reach::Side direction)
      : rules_(rules),
        direction_(direction),
        change_(rules.columns, rules.number),
        reached_(rules.columns, rules.number),
        last_(rules.columns, rules.number) {}

  void start_from(Row change) {
    if (rules_.how.framed.empty()) return;
    for (HeldRow* row : {&change_, &reached_, &last_}) row->hold(change);
    from_change_ = from_reached_ = {};
  }

  bool includes(Row row) {
    if (rules_.how.framed.empty()) return false;
    const int64 groups = rules_.by_peers.same(*last_, row) ? 0 : 1;
    if (groups > 0) last_.hold(row);
    for (Distance* distance : {&from_change_, &from_reached_})
      *distance = {distance->rows + 1, distance->groups + groups};
    const Reach::Side back = direction_ == Reach::before ? Reach::after : Reach::before;
    if (!rules_.reach.covers(back, row, *change_, from_change_))
      return rules_.reach.covers(direction_, *reached_, row, from_reached_);
    reached_.hold(row);
    from_reached_ = {};
    return true;
  }

 private:
  const WindowRules& rules_;
  Reach::Side direction_;
  HeldRow change_;
  HeldRow reached_;  // the furthest row whose frame holds the change
  HeldRow last_;
  Distance from_change_;
  Distance from_reached_;
};

// One stretch. It starts at the first of `edits`, and takes all those that it reaches.
class Walk {
 public:
  Walk(const StageRun& run, const WindowRules& rules, SortedRows& edits, Stretches& stretches)
      : run_(run),
        rules_(rules),
        edits_(edits),
        stretches_(stretches),
        start_(copy_row(rules.columns, edits.row(), rules.number + 1, CurrentMemoryContext)),
        previous_(rules.columns, rules.width),
        extent_(rules, Reach::after) {}

  void run() {
    stretches_.start();
    go_backwards();
    OrderedScan scan = rules_.scan(run_, start_, OrderedScan::From::at);
    std::optional<Row> stored = scan.next();
    Scratch scratch(few_rows);
    for (bool more = true; more;) {
      scratch.run([&] {
        const bool has_edit = edits_.has_row() && rules_.same_partition(start_, edits_.row());
        const int order =
            !has_edit ? 1 : (stored ? rules_.by_place.compare(edits_.row(), *stored) : -1);
        if (order > 0) {
          more = stored && pass(*stored);
          if (more) stored = scan.next();
          return;
        }
        extent_.start_from(edits_.row());
        if (edits_.weight() > 0) {
          add_new(after(rules_, previous_, edits_.row()));
        } else {
          if (order != 0) elog(ERROR, "a row of a window is not at its place");
          stretches_.add(*stored, -1);
          stored = scan.next();
        }
        edits_.advance();
      });
    }
  }

 private:
  void go_backwards() {
    OrderedScan scan = rules_.scan(run_, start_, OrderedScan::From::before);
    Extent extent(rules_, Reach::before);
    extent.start_from(start_);
    Scratch scratch(few_rows);
    for (bool more = true; more;) {
      scratch.run([&] {
        const std::optional<Row> row = scan.next();
        if (row && !previous_) previous_.hold(*row);
        more = row && extent.includes(*row);
        if (more) stretches_.add_unchanged(*row);
      });
    }
  }

  void add_new(Row row) {
    stretches_.add(row, 1);
    previous_.hold(row);
  }

  // Returns whether the stretch goes on.
  bool pass(Row stored) {
    const Row row = after(rules_, previous_, stored);
    if (!same_images(rules_.columns, rules_.number + 1, rules_.width, row, stored)) {
      extent_.start_from(row);
    } else if (!extent_.includes(row)) {
      return false;
    }
    stretches_.add(stored, -1);
    add_new(row);
    return true;
  }

  const StageRun& run_;
  const WindowRules& rules_;
  SortedRows& edits_;
  Stretches& stretches_;
  Row start_;
  HeldRow previous_;  // in its new state
  Extent extent_;
};

StageTraits window_traits(const Windows& how, int number) {
  StageTraits traits{.id = KindId::window,
                     .equals_queries = false,
                     .ordered_by = how.ordering,
                     .cost_per_change = 4,
                     .cost_per_recomputed_row = 0.4};
  traits.ordered_by->order.push_back(by_int8(number));
  for (const Windows::Running& running : how.running)
    traits.layout.push_back({running.kind, running.column});
  return traits;
}

class WindowStage final : public StageKind {
 public:
  WindowStage(const Windows& how, TupleDesc unframed)
      : StageKind(window_traits(how, unframed->natts - 1 - static_cast<int>(how.running.size()))),
        how_(how),
        stretch_columns_(with_columns(unframed, {INT8OID})) {}

  void change(const StageRun& run) override {
    const auto changes = static_cast<double>(run.evaluation.delta(how_.input).size());
    if (changes == 0 || !run.evaluation.can_afford(run.id, changes * traits.cost_per_change))
      return;
    const WindowRules& rules = this->rules(run);
    SortedRows edits(rules.columns, rules.number + 1, rules.by_place);
    place_changes(run, rules, edits);
    Stretches stretches(run, rules, stretch_columns_);
    Scratch scratch(few_rows);
    while (edits.has_row() && !run.evaluation.gave_up)
      scratch.run([&] { Walk(run, rules, edits, stretches).run(); });
    stretches.finish();
  }

  // The stage's query gives the input in order.
  void recompute(const StageRun& run) override {
    const WindowRules& rules = this->rules(run);
    Stretches stretches(run, rules, stretch_columns_);
    HeldRow previous(rules.columns, rules.width);
    run.evaluation.run_whole(run.id, [&](Row row, int64 /*weight*/) {
      if (previous && !rules.same_partition(*previous, row)) previous.clear();
      if (!previous) stretches.start();
      const bool is_peer = previous && rules.by_peers.same(*previous, row);
      previous.hold(after(rules, previous,
                          rules.numbered(row, is_peer ? rules.number_of(*previous) + 1 : 1)));
      stretches.add(*previous, 1);
    });
    stretches.finish();
  }

  DeltaFilter filter_for_queries(const Stage& stage, const DeltaFilter& wanted) const override {
    return wanted.on_columns(stage, columns_of(how_.ordering.partition));
  }

  Explanation explain(const Program&, const Stage& stage, InputId) const override {
    const bool runs = !how_.running.empty() && !how_.ordering.order.empty();
    return {Explanation::ordered,
            runs ? "a change costs the later rows of its window whose values it alters"
                 : "a change costs its neighbours in the window",
            nullptr,
            {},
            3 + 2 * Reach(how_, stage.columns).rows(),
            runs};
  }

 private:
  const WindowRules& rules(const StageRun& run) {
    const InContext scope(run.evaluation.prepared().context);
    const int input_width = run.evaluation.program().stage(how_.input).columns->natts;
    return rules_ ? *rules_ : rules_.emplace(how_, run.stage, input_width);
  }

  Windows how_;
  TupleDesc stretch_columns_;
  std::optional<WindowRules> rules_;
};

}  // namespace

Stage window_stage(const Program& program, const Windows& how) {
  const Stage& input = program.stage(how.input);
  Query* sorted = select_all(program.leaf_for(how.input));
  Query* shape = copy(sorted);
  add_output(shape, int8_constant(0));
  for (const Windows::Running& running : how.running) {
    const bool counts = running.kind == Windows::Running::row_number ||
                        running.kind == Windows::Running::dense_rank;
    const Node* value = counts ? make_bigint(0)
                               : as_node(nth<TargetEntry>(shape->targetList, running.column)->expr);
    // A sum does not keep the size that was declared for its terms.
    add_output(shape, makeNullConst(exprType(value), -1, exprCollation(value)));
  }
  auto* kind = create<WindowStage>(how, output_columns(shape));
  for (const Windows::Framed& framed : how.framed) add_output(shape, framed.call);
  sorted->sortClause = sort_clauses(sorted, all_keys(how.ordering));
  const bool has_key = input.key_is_unique && !input.key.empty();
  return {kind,
          {sorted},
          output_columns(shape),
          has_key ? input.key : first_columns(input.columns->natts),
          has_key};
}

}  // namespace livemv
