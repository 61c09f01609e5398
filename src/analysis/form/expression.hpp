// What the normal form asks of expressions: the tables that they read, their types, and how they
// compare.
#pragma once

#include "pg/expressions.hpp"

namespace livemv {

// Visits each Var of a tree's own query level, or of the level that is `up` above that. Such a Var
// may be in a subquery, where its varlevelsup is greater.
void for_each_var(const void* tree, FunctionRef<void(Var*)> visit, int up = 0);
// The range table entries that those Vars refer to.
Relids tables_of(const void* tree, int up = 0);
Relids tables_of_entry(const RangeTblEntry* entry);
// A query with nothing but this entry, through which the server's walkers reach its expressions.
Query* holding(const RangeTblEntry* entry);
// The tables that cannot be null-extended where all the conditions hold.
Relids tables_required_by(const List* conditions);
// Whether the conditions cannot all hold if this column, of the level that is `up` above, is NULL.
bool rejects_null(const List* conditions, const Var* column, int up = 0);
// Whether the expression is NULL whenever one of these tables is null-extended.
bool is_null_without(const void* expr, Relids tables);
// A copy of a tree in which table i has become table numbers[i].
Node* renumber(const void* tree, std::span<const int> numbers);

// Whether the node is a value, as opposed to a list, a CASE arm or another part of an expression.
bool is_value(const void* node);
// Whether it is the whole row of a subquery or the like, whose fields are named by its aliases.
bool is_whole_record(const void* node);
bool has_sublink(const void* tree);
// Whether it has an aggregate or a GROUPING() of its own query level.
bool has_aggregate(const void* tree);
bool has_window_call(const void* tree);
bool is_set_returning_call(const void* node);
// How many query levels up a Var, an aggregate or a GROUPING() belongs. It is -1 for other nodes.
int level_of(const Node* node);
// Whether it has a column or an aggregate of an enclosing query.
bool has_outer_reference(const void* tree);
bool has_outer_aggregate(const void* tree);
// The arguments of a function or an operator. NIL for any other node.
List* operands_of(const Node* node);
// A copy of a sublink's test, with the subquery's `outputs` in place of their placeholders.
Node* test_over(const Node* test, const List* outputs);
bool is_true(const void* expr);
int64 count_nodes(const void* tree);

// These take lists of expressions as sets.
inline bool is_subset(const List* part, const List* all) { return !list_difference(part, all); }
inline bool same_set(const List* a, const List* b) { return is_subset(a, b) && is_subset(b, a); }

// Without the casts and COLLATE clauses at its top that leave the value's image alone.
Node* unlabelled(const void* expr);
// `value` with the type, typmod and collation of `model`. It must be a value that `model` could
// have, of a type with the same image or another integer type.
Node* conform(const void* value, const void* model);
Node* convert(const void* value, Oid type);
// Whether two expressions agree in type, typmod and collation.
bool same_type(const void* expr, const void* other);
bool is_integer(Oid type);
// Whether it casts an integer to a wider one or to numeric.
bool widens_integer(Oid function);
// The integer that an expression so casts, or else the expression.
Node* without_widening(const void* expr);
std::optional<int64> integer_value(const void* expr);
const char* text_of(const Const* constant);
// Whether two collations agree on which strings are equal.
bool same_equality(Oid collation, Oid other);
// Whether the types and collations of two expressions agree on which values are equal.
bool compares_like(const Node* expr, const Node* other);
// equal_is_identical, for the expression's type.
bool has_one_spelling(const void* expr);

inline constexpr int not_equal_strategy = BTMaxStrategyNumber + 1;

// An operator of its operands' default B-tree family, or the negator of its equality.
struct Comparison {
  Node* left;
  Node* right;  // an array, if the node is `= ANY` or the like
  int strategy;
  Oid family;
  Oid collation;

  // Whether it is <, <=, >= or >.
  bool is_bound() const {
    return strategy != BTEqualStrategyNumber && strategy != not_equal_strategy;
  }
};
std::optional<Comparison> as_comparison(const void* expr);
std::optional<Comparison> as_array_comparison(const void* expr);
Oid default_family(Oid type);

// Null if the family of the left operand has no such operator.
Node* make_comparison(const void* left, int strategy, const void* right);

// A copy of a tree in which `change` has seen every expression after its operands.
Node* bottom_up(const void* tree, bool enter_subqueries, FunctionRef<Node*(Node*)> change);

// The node's value, if it is a call of immutable built-ins on constants that raises no error.
// Otherwise the node. Unlike the planner's folding it runs no user's code.
Node* fold_call(Node* node);
Node* fold_expression(const Node* expr);  // a copy, with each such call folded
Query* fold_constants(const Query* query);

}  // namespace livemv
