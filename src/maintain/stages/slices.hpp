#pragma once

#include "maintain/evaluation.hpp"

namespace livemv {

// Recomputes a stored stage one key at a time, for as long as that is cheaper than all at once.
class Slices {
 public:
  // The stage has one query, whose outputs hold the key in the same places as its columns do.
  explicit Slices(const StageRun& run) : run_(run) {}

  // Gives up the evaluation, and returns false, if so many slices cost too much.
  bool are_affordable(uint64 count);
  // The query's rows for a key, and perhaps others if the key has a type with no equality.
  void run(Row key, FunctionRef<void(Row)> visit);

 private:
  KeptPlan plan(uint32 null_columns);

  const StageRun& run_;
  const Columns& key_ = run_.stage.key;
  std::optional<double> most_;
};

}  // namespace livemv
