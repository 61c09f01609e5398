#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// What makes a row of an ANY or ALL subquery decide the result: the comparison for ANY, and its
// opposite for ALL. The subquery's outputs are `outputs`, and the rest is one level further out.
Node* deciding_comparison(const SubLink* link, const List* outputs);

// The first equality that the comparison requires, or null.
OpExpr* leading_equality(const Node* comparison);

// The planner answers NOT IN, and IN outside WHERE, by hashing the whole subquery. This rewrites
// them with EXISTS, for which it can choose an index when there are few rows to test.
Query* with_indexable_membership(Query* query);

}  // namespace livemv
