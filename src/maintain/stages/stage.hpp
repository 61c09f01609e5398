// What a stage is, and what the rest of maintenance may ask of one.
//
// Each kind of stage is one file in this folder, with a class that implements StageKind and a
// function that makes the Stage. No other code tests a stage's kind. `linear.cpp` is the shortest
// example, and `keyed.cpp` shows a kind that keeps something between runs.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

class Delta;
class Evaluation;
class DeltaFilter;
class StoredRows;
struct Probe;
struct Program;
struct Stage;

// The definition's sources are numbered first, then the stages, each after those that it reads.
using InputId = int;
// Zero-based positions among an input's columns. A source's are its change_columns.
using Columns = Vector<int>;

// These numbers are hashed into the labels of side relations, so a new kind goes last.
enum class KindId : uint8 { linear, algebraic, keyed, first_rows, window, recursive };

// One column of an ORDER BY.
struct OrderKey {
  int column;
  Oid sort_operator;
  bool nulls_first;
};

// An order within each value of some columns.
struct Ordering {
  Vector<OrderKey> partition;
  Vector<OrderKey> order;
};

// What a stage stores, how it reads its inputs, and what it costs. Costs are in the planner's
// units, one of which is some 5 microseconds.
struct StageTraits {
  KindId id;
  // If not, the stage is stored only if it is the view, and its queries must be linear.
  bool needs_storage = true;
  // Whether its rows are those of its queries. If not, it cannot be the view itself.
  bool equals_queries = true;
  // Whatever decides the meaning of the stored rows, besides the types of the columns. A side
  // relation that was made under another layout is not used.
  Vector<Columns> layout;
  // The queries that it gives to linear_change. Their join columns want indexes.
  Vector<Query*> joins;
  // Whether those account for the clock's moving. Any other stage that reads it is then recomputed.
  bool follows_clock = false;
  // Whether it accounts for a LostRange. Any other stage that reads the table is then recomputed.
  bool drops_lost_groups = false;
  // Whether it runs its query for one value of its key at a time, which wants an index too.
  bool runs_slices = false;
  // If it reads its stored rows in an order, for which they get an index.
  std::optional<Ordering> ordered_by;
  // If it has at most so many rows for each key of its query's rows, ties aside.
  std::optional<int64> rows_per_key;
  // Whether no two rows have equal keys, whatever the sources hold.
  bool key_is_exact = false;
  Cost cost_per_change = 0.25;
  // In a large batch. The planner charges about 0.02 for scanning a row.
  Cost least_cost_per_change = 0.02;
  // What a recomputation spends on each row of the stage's queries, on top of their plan.
  Cost cost_per_recomputed_row = 0.04;
};

// What explain_maintenance says of a change to one input of a stage.
struct Explanation {
  enum Effort { linear, algebraic, ordered, recursive, keyed, floor } effort;  // from the cheapest
  const char* reason;
  const Vector<Probe>* probes = nullptr;  // how a `keyed` stage finds its slices
  // The queries, each with an ORDER BY and a LIMIT, that replace a kept value when it leaves.
  Vector<const Query*> refills;
  double neighbours = 0;           // the stored rows that an `ordered` stage reads for a change
  bool reaches_partition = false;  // whether a change can alter all the rows that come after it
};

// One turn of a stored stage. Its inputs are in their new state, and `stored` is in the old.
struct StageRun {
  Evaluation& evaluation;
  InputId id;
  const Stage& stage;
  StoredRows& stored;
  Delta& delta;
};

// The behaviour of one stage. It lives as long as its program, in the same memory context, and may
// keep there what it needs from one run to the next. It never writes a row.
class StageKind {
 public:
  // Adds the change in the stage's rows to `run.delta`, or sets `run.evaluation.gave_up`.
  virtual void change(const StageRun& run) = 0;
  // Adds all the stage's rows to `run.delta`. Unless overridden, they are those of its queries.
  virtual void recompute(const StageRun& run);
  // A reader wants only the stage's rows that pass a filter. Returns the part of it that could be
  // added to the WHERE of the stage's queries with no effect on those rows. An empty one is safe.
  virtual DeltaFilter filter_for_queries(const Stage& stage, const DeltaFilter& wanted) const = 0;
  virtual Explanation explain(const Program& program, const Stage& stage, InputId input) const = 0;

  const StageTraits traits;

 protected:
  explicit StageKind(StageTraits own) : traits(std::move(own)) {}
  ~StageKind() = default;
};

struct Stage {
  StageKind* kind;
  // A recomputation runs the UNION ALL of these. Their leaves are the stage's inputs.
  Vector<Query*> queries;
  TupleDesc columns;
  // Stored rows are found by these. If the key is unique, a row that keeps it is updated in place.
  // That is a hint, on which no result depends.
  Columns key;
  bool key_is_unique = false;
  // If set, the stage is the right side of a LEFT JOIN on its key, and is not stored. This linear
  // query has one row for each key that the stage has, with NULL in the other columns. Its change
  // is taken from the stage's: a padded row leaves when its key gets a first match.
  Query* padding = nullptr;
  // The stage is a security_barrier view or a MATERIALIZED CTE. No condition above it may see the
  // rows that it hides.
  bool is_barrier = false;
  uint64 member = 0;  // a hash of the unions' members that it is inside, or 0

  // Program::add sets these.
  Set<InputId> inputs;
  const char* name = nullptr;
};

}  // namespace livemv
