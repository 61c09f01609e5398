#pragma once

#include "exec/rows.hpp"
#include "maintain/program.hpp"

namespace livemv {

// A query that only filters and projects one input, evaluated row by row without an executor.
class Projection {
 public:
  // Null if the query does more than that.
  static Projection* compile(const Program& program, const Query* query, TupleDesc input_columns);

  // Before the rows of each run, since a bucket may depend on the clock or a setting.
  void start();
  // In the current context.
  void apply(Row row, int64 weight, RowSink sink);

  // An output that puts a time into a bucket. A zone makes that dear, and neighbouring rows often
  // have one time, so it is computed only when the time differs from the last.
  struct Bucket {
    int input;
    int output;
    ExprState* function;
    std::optional<Datum> last_time;
    NullableDatum last_value;
  };

  ExprContext* context;
  ExprState* filter;
  ProjectionInfo* outputs;  // with NULL for each bucket
  Vector<Bucket> buckets;
};

}  // namespace livemv
