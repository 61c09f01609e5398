// Runs a small plan without starting an executor, which would cost more than the plan does.
//
//   Nested Loop                           for each named row d:
//     -> Named Tuplestore Scan d            look up customers c by c.id = d.customer;
//     -> Index Scan on customers c          for each of those, filter, project and visit
//
// The expressions are compiled once. A run opens the relations and closes them, so a pipeline holds
// nothing but memory, and can be kept from one transaction to the next.
#pragma once

#include "exec/rows.hpp"

namespace livemv {

class Pipeline {
 public:
  // Stands in for the tuplestores: visits the rows of the one with this name.
  using NamedRows = FunctionRef<void(const char* name, FunctionRef<void(Row)> visit)>;
  struct Step;

  // In the current context, which must outlive the plan's use. Null unless the plan is cheap, and
  // has only scans and nested loops. No permissions are checked, then or later.
  static Pipeline* compile(const PlannedStmt* plan);

  // In the active snapshot, with the plan's tables locked, for as long as `visit` returns true.
  // `visit` is called in a context that is reset between rows.
  void run(ParamListInfo parameters, NamedRows named_rows, FunctionRef<bool(Row)> visit) const;

  const Step* root;
  int step_count;
  int parameter_count;
};

}  // namespace livemv
