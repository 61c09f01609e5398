// A definition, compiled into stages. Each stage turns the deltas of its inputs into its own.
//
//   SELECT shop, avg(total) FROM orders JOIN shops USING (id) GROUP BY shop HAVING count(*) > 9
//
//   input 0  orders, input 1  shops
//   input 2  linear     SELECT shop, lift(total), 1 FROM <0> JOIN <1> USING (id)
//   input 3  algebraic  the sum and the counts of <2>, by shop; stored in a side relation
//   input 4  linear     SELECT shop, sum / count FROM <3> WHERE n > 9; stored in the view
//
// A stage that is not stored is read by putting its query in its reader's place.
#pragma once

#include "analysis/aggregate/algebra.hpp"
#include "analysis/definition/definition.hpp"

namespace livemv {

// The definition's sources are numbered first, then the stages, each after those that it reads.
using InputId = int;
// Zero-based positions among an input's columns. A source's are its change_columns.
using Columns = Vector<int>;

// The sum of queries that are linear in each of their leaves: with the other leaves held still, a
// change to one changes the result by the query of that change.
struct Linear {
  Vector<Query*> branches;
};

// One row per group of `input`, whose columns are the group's keys and then each aggregate's lift.
// The row holds the keys, the aggregates' results, and then the state that GroupLayout describes.
struct Algebraic {
  InputId input;
  int key_count;
  Vector<Algebra> aggregates;
  // If set, only the rows that count in the first aggregate may give a key its spelling.
  bool spelled_by_first = false;
};

// A linear query that gives keys whose slices a change to one leaf may affect.
struct Probe {
  Query* query;
  int leaf;           // its range table index
  bool is_selective;  // false if it may well give every key
};

// ORDER BY ... LIMIT over one input, whose columns the stage passes through.
struct Cutoff {
  List* order;
  Node* count;  // it may call a user's function, so only a fold evaluates it
};

// A query whose result falls into independent slices, one per value of the stage's key. With no key
// there is one slice: that is the floor.
struct Keyed {
  Query* query;
  Vector<Probe> probes;
  Set<InputId> linear_in;  // a change to these alone needs no slice
  std::optional<Cutoff> cutoff;
  const char* reason;
  bool merges_equal_keys = false;  // into one row, and so into one spelling
};

// A slice's query compares at most so many key columns, and gives more rows if the key has more.
constexpr int most_key_columns = 31;

struct Stage {
  std::variant<Linear, Algebraic, Keyed> how;
  TupleDesc columns;
  Set<InputId> inputs;
  // Stored rows are found by these. If unique, a row that keeps its key is updated in place; that
  // is a hint, on which no result depends.
  Columns key;
  bool key_is_unique = false;
  // A security_barrier view or a MATERIALIZED CTE: no condition above may see the rows that it
  // hides.
  bool is_barrier = false;
  uint64 member = 0;  // a hash of the unions' members that it is inside, or 0
};

// For std::visit on Stage::how: one lambda per case.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

struct Program {
  const Definition* definition;
  Vector<Stage> stages;  // the last has the view's columns

  int source_count() const { return static_cast<int>(definition->inputs().size()); }
  int input_count() const { return source_count() + static_cast<int>(stages.size()); }
  InputId view() const { return input_count() - 1; }
  bool is_source(InputId input) const { return input < source_count(); }
  const Source& source(InputId input) const { return definition->inputs()[input]; }
  const Stage& stage(InputId input) const { return stages[input - source_count()]; }
  // In the view or a side relation.
  bool is_stored(InputId input) const {
    return !is_source(input) &&
           (input == view() || !std::holds_alternative<Linear>(stage(input).how));
  }

  // A leaf is a range table entry that stands for an input: a source's own, or this placeholder.
  RangeTblEntry* leaf_for(InputId stage) const;
  std::optional<InputId> input_of(const RangeTblEntry* entry) const;
  // At any depth.
  void for_each_leaf(const void* tree, FunctionRef<void(RangeTblEntry*, InputId)> visit) const;
  bool has_leaf(const void* tree) const;
  // The column that a Var of a leaf means.
  int column_at(InputId input, AttrNumber attno) const;
  AttrNumber attno_of(InputId input, int column) const;
};

// The same definition and constraints always give the same program: it decides what is stored.
Program compile(const Definition& definition);

}  // namespace livemv
