// What is known of every row that passes some conditions: which expressions are equal, which of
// those are also identical, which are not null, and what else is implied.
//
// Given  s.store_id = t.store_id AND t.store_id = 6 AND p.weight = p.ship_weight:
//     identical:  {6, s.store_id, t.store_id}   any may stand for another, anywhere
//     equal:      {p.weight, p.ship_weight}     only as an operand of a comparison: 1.5 = 1.50
#pragma once

#include "analysis/form/canonical.hpp"
#include "pg/memory.hpp"

namespace livemv {

// The tables that expressions refer to, and the constraints that proofs about them have used.
struct Scope {
  List* rtable = NIL;
  Set<Oid> relied_on;
  Set<Oid> key_checked;  // both ends of each foreign key

  RangeTblEntry* entry(int table) const { return nth<RangeTblEntry>(rtable, table - 1); }
  Var* column(int table, AttrNumber attno) const;
};

class Facts {
 public:
  // The tables in `present` are never null-extended in these rows.
  Facts(Scope* scope, Relids present, const List* conditions);

  // What is left of these facts where an outer join may have null-extended `tables` together.
  Facts above_outer_join(Relids tables) const;

  bool implies(const void* condition) const;
  bool refutes(const List* conditions) const;
  bool not_null(const void* expr) const;

  // Like livemv::canonical, with one member of each class standing for the others.
  Node* canonical(const void* expr) const;
  // The expressions that always have the same image as this one, in canonical form.
  List* identical_to(const void* expr) const;
  // Those that its own type and collation call equal to it.
  List* equal_to(const void* expr) const;
  // Whether two canonical expressions are equal in some sense.
  bool are_equal(const Node* one, const Node* other) const;

  const List* conditions() const { return conditions_; }

 private:
  struct Class {
    List* members;
    Oid family;
    Oid collation;
  };

  void learn_equality(const Comparison& equality);
  void learn_integer_ranges();
  Node* substitute(Node* node) const;
  Node* simplify_comparison(Node* node) const;
  bool proves(Node* goal, int splits) const;
  bool proves_by_cases(Node* goal, int splits) const;
  bool proves_disjunction(const BoolExpr* goal) const;

  Scope* scope_;
  Relids present_;
  List* conditions_ = NIL;  // canonical, with no substitution
  List* clauses_ = NIL;     // those, and what they become under substitution
  Vector<Class> identical_;
  Vector<Class> equal_;
};

}  // namespace livemv
