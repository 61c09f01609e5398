// A block's FROM as a list, in which an item is joined to all that come before it:
//
//   FROM a JOIN (b LEFT JOIN c ON p) ON q WHERE r      items: a, b, LEFT c ON p      where: q, r
//
// A FULL JOIN, and the right side of a LEFT JOIN, are each one item whatever they hold.
#pragma once

#include "analysis/form/join_tree.hpp"
#include "pg/memory.hpp"

namespace livemv {

struct JoinChain {
  struct Item {
    Node* tree;
    bool is_left = false;
    List* on = NIL;
  };

  // The query's own join tree is out of date from the first edit until store().
  explicit JoinChain(Query* block);

  // The entry that is all of an item, or null.
  RangeTblEntry* entry_of(const Item& item) const;
  // The other items' entries that it refers to, in its ON or laterally.
  Relids needs(const Item& item) const;
  Relids lateral_references(const Item& item) const;
  Relids tables_before(size_t position) const;

  // Adds an inner item, and returns its range table index.
  int insert(size_t position, RangeTblEntry* entry);
  void make_inner(size_t position);

  // Writes the chain back, and renumbers the range table. The chain is then of no more use.
  void store();
  // The same, with Vars replaced as by substitute_vars.
  void store(FunctionRef<Node*(const Var*)> meaning);

  Query* query;
  Vector<Item> items;
  List* where = NIL;

 private:
  void add(Node* tree);
};

}  // namespace livemv
