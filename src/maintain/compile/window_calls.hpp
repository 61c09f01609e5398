// Says the window calls of one partition and order in terms of a window stage.
#pragma once

#include "maintain/stages/stages.hpp"

namespace livemv {

class WindowCalls {
 public:
  // The calls' arguments become outputs of `rows`, which is to be the stage's input. A result is
  // right only once `rows` has all its outputs, and the number of running values is known.
  WindowCalls(Query* rows, Ordering ordering, size_t running_count = 0)
      : how{.ordering = std::move(ordering)}, rows_(rows), running_count_(running_count) {}

  // An expression over the stage, or null if the stage would have to read the whole partition.
  Node* result_of(const WindowFunc* call, const WindowClause* window);
  // The same for any call, as a framed one that is left to the server.
  Node* framed(const WindowFunc* call, const WindowClause* window);

  Windows how;

 private:
  Node* input(const void* expr);
  Node* running(Windows::Running::Kind kind, const void* value = nullptr,
                FuncExpr* merge = nullptr);
  Node* add_framed(WindowFunc* call, const WindowClause* window);
  Node* at_end_of_frame(Node* value, const WindowClause* window);
  Node* running_aggregate(const Aggref* call, const WindowClause* window);

  Query* rows_;
  size_t running_count_;
};

}  // namespace livemv
