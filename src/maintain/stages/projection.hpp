#pragma once

#include "exec/rows.hpp"
#include "maintain/program.hpp"

namespace livemv {

// A query that only filters and projects one input, evaluated row by row without an executor.
class Projection {
 public:
  // Null if the query does more than that.
  static Projection* compile(const Program& program, const Query* query, TupleDesc input_columns);

  // In the current context.
  void apply(Row row, int64 weight, RowSink sink) const;

  ExprContext* context;
  ExprState* filter;
  ProjectionInfo* outputs;
};

}  // namespace livemv
