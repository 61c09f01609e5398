// Tells a writer that a row cannot matter to a view, which then costs its commit nothing.
//
//   SELECT shop, sum(total) FROM orders WHERE status = 'open' AND 100 / total > 1 GROUP BY shop
//
// has the row filter status = 'open'. The other condition could raise an error, and so fail the
// write. Only a view of one table has a row filter: a proof by foreign keys needs all of a table's
// changes.
#pragma once

#include "analysis/definition/definition.hpp"
#include "exec/rows.hpp"

namespace livemv {

class RowFilter {
 public:
  // Null if every row would pass. `columns` are the source's change_columns.
  static RowFilter* compile(const Definition& definition, TupleDesc columns);

  RowFilter(ExprState* condition, TupleTableSlot* row) : condition_(condition), row_(row) {}

  bool passes(Row row) const;

 private:
  ExprState* condition_;
  TupleTableSlot* row_;
};

}  // namespace livemv
