// The conditions of a reader, as they apply to the rows of one input of a program.
#pragma once

#include "exec/rows.hpp"
#include "maintain/stages/stage.hpp"
#include "pg/nodes.hpp"

namespace livemv {

// `column operation ANY (values)`. It cannot fail, and is not true of NULL.
struct ColumnComparison {
  int column;
  Oid operation;
  Oid collation;
  const Vector<Datum>* values;

  bool operator==(const ColumnComparison&) const = default;
};

// Whether it gives one answer for all the values that GROUP BY takes for equal, such as 1.0
// and 1.00.
bool respects_equality(const ColumnComparison& comparison, Oid type, Oid collation);

// The comparisons that a row must all pass.
class DeltaFilter {
 public:
  DeltaFilter() = default;
  // `conditions` are harmless_conditions with no parameters.
  explicit DeltaFilter(const List* conditions);

  void add(const ColumnComparison& comparison);
  bool contains(const ColumnComparison& comparison) const;
  bool is_empty() const { return comparisons_.empty(); }
  const Vector<ColumnComparison>& comparisons() const { return comparisons_; }

  // The part of it that takes or leaves the stage's rows a whole key at a time, as it applies to
  // the key's columns by themselves, or in their places in the stage.
  DeltaFilter on_key_alone(const Stage& stage) const;
  DeltaFilter on_key(const Stage& stage) const { return on_columns(stage, stage.key); }
  DeltaFilter on_columns(const Stage& stage, const Columns& key) const;

  bool passes(Row row) const;

 private:
  Vector<ColumnComparison> comparisons_;
  mutable Vector<FmgrInfo> functions_;  // looked up for the first row
  MemoryContext context_ = CurrentMemoryContext;
};

}  // namespace livemv
