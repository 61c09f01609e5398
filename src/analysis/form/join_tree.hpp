// Reads the join tree of a flattened query as it is written. block.hpp gives it a normal form.
#pragma once

#include "analysis/form/expression.hpp"

namespace livemv {

// Visits each node of a join tree before its children, and says whether an outer join nulls it.
void for_each_join_node(const void* tree, FunctionRef<void(Node*, bool nullable)> visit,
                        bool nullable = false);

// The range table entries at the leaves of a join tree.
Relids tables_in(const void* tree);

// The conjuncts of a join tree's WHERE and ON clauses.
List* conditions_of(const void* tree);
// Those of them that every row of the result meets.
List* required_conditions_of(const void* tree);

// If the condition is an equality, visits each operand that is a column, with the other operand.
void for_each_equated(const Node* condition, FunctionRef<void(const Var*, Node* other)> visit);

}  // namespace livemv
