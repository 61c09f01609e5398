// The groups that a partition has taken with it, where a key says which partition a row is in:
//
//   SELECT date_trunc('hour', at), avg(value) ... GROUP BY 1      lost: May 1 <= at < May 2
//
// Every row of the groups from May 1 to May 2 lies in that range, and no other group has one. So
// the stage drops those groups, ignores their changes, and computes them again from what the range
// now holds, which is mostly nothing. That is right whatever else has happened in the range.
#pragma once

#include "maintain/evaluation.hpp"

namespace livemv {

class LostGroups {
 public:
  // None unless the stage is the only one to read the table, which it does once, and one of its
  // keys has a boundary at each end of the range.
  static std::optional<LostGroups> of(const Program& program, InputId stage,
                                      const LostRange& range);

  // For a row of the stage, or of its query.
  bool contains(Row row) const;
  // Gives the rows of the stage's query that belong to them.
  void read(const StageRun& run, FunctionRef<void(Row)> visit) const;

 private:
  int key_ = 0;
  Vector<int> path_;    // the range table indexes that lead to the query which reads the table
  List* bounds_ = NIL;  // on the table's column, in that query
  ExprState* test_ = nullptr;
  ExprContext* context_ = nullptr;
};

}  // namespace livemv
