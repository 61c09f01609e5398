#pragma once

#include "maintain/evaluation.hpp"

namespace livemv {

// Recomputes a stored stage one key at a time, for as long as that is cheaper than all at once.
class Slices {
 public:
  // `query` gives the rows to slice, and `key` are its outputs that hold the stage's key.
  Slices(Evaluation& evaluation, InputId stage, const Query* query, const Columns& key)
      : evaluation_(evaluation), stage_(stage), query_(query), key_(key) {}

  // Gives up the evaluation, and returns false, if so many slices cost too much.
  bool are_affordable(uint64 count);
  // The query's rows for a key, and perhaps others if the key has a type with no equality.
  void run(Row key, FunctionRef<void(Row)> visit);

 private:
  KeptPlan plan(uint32 null_columns);

  Evaluation& evaluation_;
  InputId stage_;
  const Query* query_;
  const Columns& key_;
  std::optional<double> most_;
};

}  // namespace livemv
