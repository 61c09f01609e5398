// Makes a stage of each kind, for the compiler. Each kind's file opens with its algorithm.
#pragma once

#include "analysis/aggregate/algebra.hpp"
#include "exec/rows.hpp"
#include "maintain/program.hpp"

namespace livemv {

// The sum of queries that are linear in each of their leaves: with the other leaves held still, a
// change to one changes the result by the query of that change.
Stage linear_stage(const Program& program, const Vector<Query*>& branches, bool is_stored = false);

// How a linear query's result changes. With `probed`, it gives instead every row that the change to
// that leaf joins in the old state or the new, with weights that mean nothing.
void linear_change(Evaluation& evaluation, const Query* query, RowSink sink,
                   std::optional<int> probed = {});

// The rows of a linear query that has these signed rows in the place of one leaf.
void linear_term(Evaluation& evaluation, const Query* query, int leaf, Delta& rows, RowSink sink);

inline Explanation linear_explanation() {
  return {Explanation::linear, "a change costs the rows that it joins"};
}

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
// floor.
Stage keyed_stage(const Program& program, Query* query, List* key, bool key_is_unique,
                  const char* reason);

// The rows of `input` that one of the ranking functions numbers from 1 to `count`, in each
// partition. The stage has the input's columns, and perhaps one more.
struct FirstRows {
  enum Ranking { row_number, rank, dense_rank };

  InputId input;
  Ordering ordering;
  Ranking ranking;
  int64 count;
};
Stage first_rows_stage(const Program& program, const FirstRows& how);
// Up to this count, a change reads all the rows that are kept of its partition.
constexpr int64 few_first_rows = 64;

// Each row of `input`, and then these columns:
//   - its number among its peers, which breaks their tie in one way for all that follows;
//   - each running value, which follows from the row and from that of the row before;
//   - each framed call, whose arguments are constants or any of those columns.
struct Windows {
  struct Running {
    enum Kind { row_number, dense_rank, first_value, aggregate } kind;
    int column = 0;             // of the input: the value, or the aggregate's lift
    FuncExpr* merge = nullptr;  // of the aggregate
  };
  struct Framed {
    WindowFunc* call;
    WindowClause* frame;
  };

  InputId input;
  Ordering ordering;
  Vector<Running> running;
  Vector<Framed> framed;
};
Stage window_stage(const Program& program, const Windows& how);

// WITH RECURSIVE, as `base` UNION [ALL] `step`. Both are linear, and the step's entry `self` is its
// reference to the CTE. The stage has the CTE's columns, and perhaps two more.
Stage recursive_stage(const Program& program, const CommonTableExpr* cte, Query* base, Query* step,
                      int self);

}  // namespace livemv
