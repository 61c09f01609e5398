// Turns a subquery that refers to the block around it into one that does not, and can be joined.
#pragma once

#include "maintain/compile/join_chain.hpp"

namespace livemv {

// What a subquery may cost, if equalities do not say all that ties it to the block.
enum class Ties {
  equalities,  // It is left as it is. It may stop at its first row, and a join could not.
  any,         // It is computed once for each set of the values that it refers to.
};

// The rows that the subquery has for any row of the block, each followed by its keys. It has those
// for one row of the block where the conditions hold.
class Uncorrelated {
 public:
  // The subquery stands before this item of the block. It has no LIMIT. An aggregate with no GROUP
  // BY loses the row that it would give for no input.
  static std::optional<Uncorrelated> of(const Query* subquery, const JoinChain& block,
                                        size_t position, Ties ties);

  // Over the block's columns, and these, which stand for the keys in order.
  List* conditions(const List* keys) const;
  // The same, if `rows` or a stage of them is this entry of the block.
  List* conditions(const Query* block, int rtindex) const;

  List* keys() const { return list_copy_tail(outputs(), width); }
  List* outputs() const;

  Query* rows = nullptr;
  int width = 0;  // without the keys

 private:
  // A condition that equates a key with a value of the block.
  struct Key {
    Node* inner;
    OpExpr* equality;  // whose operand on `side` is to be the key
    int side;
    bool matches_null;
  };

  bool sort_condition(Node* condition);
  bool join_values(const JoinChain& block, size_t position);
  bool add_keys();

  Vector<Key> keys_;
  List* gates_ = NIL;  // the conditions on the block alone
};

}  // namespace livemv
