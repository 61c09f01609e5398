// Makes a stage of each kind, for the compiler. Each kind's file opens with its algorithm.
#pragma once

#include "analysis/aggregate/algebra.hpp"
#include "exec/rows.hpp"
#include "maintain/program.hpp"

namespace livemv {

// The sum of queries that are linear in each of their leaves: with the other leaves held still, a
// change to one changes the result by the query of that change.
Stage linear_stage(const Program& program, const Vector<Query*>& branches);

// How a linear query's result changes. With `probed`, it gives instead every row that the change to
// that leaf joins in the old state or the new, with weights that mean nothing.
void linear_change(Evaluation& evaluation, const Query* query, RowSink sink,
                   std::optional<int> probed = {});

constexpr Explanation linear_explanation{Explanation::linear,
                                         "a change costs the rows that it joins"};

// One row per group of `input`, whose columns are the group's keys and then each aggregate's lift.
// The row holds the keys, the aggregates' results, and then the state that GroupLayout describes.
struct Algebraic {
  InputId input;
  int key_count;
  Vector<Algebra> aggregates;
  // If set, only the rows that count in the first aggregate may give a key its spelling.
  bool spelled_by_first = false;
};
Stage algebraic_stage(const Program& program, const Algebraic& how);

// A linear query that gives keys whose slices a change to one leaf may affect.
struct Probe {
  Query* query;
  int leaf;           // its range table index
  bool is_selective;  // false if it may well give every key
};

// A slice's query compares at most so many key columns, and gives more rows if the key has more.
constexpr int most_key_columns = 31;

// A query whose result falls into independent slices, one per value of `key`. Those are expressions
// over one leaf of its FROM, which no outer join nulls. With no key there is one slice: that is the
// floor. `has_cutoff` says that the query is ORDER BY ... LIMIT over one input, whose columns it
// passes through.
Stage keyed_stage(const Program& program, Query* query, List* key, bool key_is_unique,
                  const char* reason, bool has_cutoff = false);

}  // namespace livemv
