#pragma once

#include "maintain/compile/compiler.hpp"
#include "maintain/compile/correlation.hpp"

namespace livemv {

// Turns the subqueries of a plain block into joins. It serves for one edit of the block.
class SubqueryJoins {
 public:
  SubqueryJoins(Compiler& compiler, Query* block, Ties ties)
      : compiler_(compiler), original_(copy(block)), block_(block), ties_(ties) {}

  void replace_sublinks();
  // Returns whether that item of the block's JoinChain was such a subquery, and has been replaced.
  bool replace_lateral(size_t position);

 private:
  // Expressions of the block. The subquery has no row where the condition, if any, is not true.
  struct SingleRow {
    List* outputs;
    Node* condition;
  };

  // These return nothing, and change nothing, if the subquery cannot be joined.
  Node* exists(const Query* subquery);
  Node* membership(const SubLink* link, bool null_is_false);
  Node* value(const Query* subquery, Ties ties);
  std::optional<SingleRow> aggregates(const Query* subquery, Ties ties);
  std::optional<Uncorrelated> keyed_rows(const Query* subquery, bool only_one, Ties ties);

  Node* replace(const Node* expr, bool null_is_false);
  // Adds a LEFT JOIN to a stage of `rows`, and returns its range table index.
  int join(const Uncorrelated& subquery, Query* rows);

  Compiler& compiler_;
  const Query* original_;
  JoinChain block_;
  Ties ties_;
  size_t position_ = 0;  // where the next join goes
};

}  // namespace livemv
