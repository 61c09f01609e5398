#pragma once

#include "analysis/proof/monotone.hpp"
#include "maintain/evaluation.hpp"

namespace livemv {

// A query that is run for one value of a stage's key at a time. Its outputs hold the key in the
// same places as the stage's columns do. It may use the parameter $1. Its LIMIT, if any, is only a
// hint to the planner.
class SliceQuery {
 public:
  SliceQuery(const Program& program, const Query* query, const Columns& key);

  // By the kept plan, which is made for any key.
  Cost cost(const StageRun& run) const { return plan(run, 0, 0).cost(); }
  // The kept plan is charged for every partition, and for a fixed share of a table as a bucket's
  // range. Where that matters, this plans the query for one key.
  Cost cost_for(const StageRun& run, Row key) const;

  // Visits the query's rows for a key, while `visit` returns true. It may give others too, if the
  // key has a type with no equality. `key` has the key's columns by themselves.
  void run(const StageRun& run, Row key, FunctionRef<bool(Row)> visit,
           ParamExternData first = {}) const;

 private:
  // A key that is a monotone function of a column, which may lie in a stage that is not stored.
  struct Bucket {
    Monotone function;
    Vector<int> path;  // the range table indexes that lead to the query which has the column
    const Var* column = nullptr;
    bool may_be_padded = false;
  };

  // A key as parameters, with a bit for each column that is NULL or is a bucket with no bounds.
  struct Arguments {
    ParamListInfo parameters;
    uint32 null_columns = 0;
    uint32 unbounded_columns = 0;
  };

  static std::optional<Bucket> bucket_of(const Program& program, const Query* query,
                                         const Node* key);
  Arguments arguments_for(const StageRun& run, Row key, ParamExternData first = {}) const;
  Query* restricted(const StageRun& run, uint32 null_columns, uint32 unbounded_columns,
                    bool keeps_limit) const;
  KeptPlan plan(const StageRun& run, uint32 null_columns, uint32 unbounded_columns) const;
  KeptPlan plan(const StageRun& run, uint32 null_columns, uint32 unbounded_columns,
                bool keeps_limit) const;

  const Query* query_;
  Columns key_;
  Vector<std::optional<Bucket>> buckets_;
};

// Weighs the slices of one turn against recomputing the stage.
class SliceBudget {
 public:
  explicit SliceBudget(const StageRun& run) : run_(run) {}

  // Gives up the evaluation, and returns false, if so many slices cost too much. `key` is one of
  // theirs.
  bool admits(const SliceQuery& slices, uint64 count, std::optional<Row> key = {});

 private:
  const StageRun& run_;
  uint64 sampled_at_ = 0;  // the count at which a key was last planned for
  Cost dearest_sample_ = 0;
};

// $number, for a value like `model`.
Node* parameter_like(const void* model, int number);

}  // namespace livemv
