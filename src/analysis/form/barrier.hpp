// Keeps an expression that may raise an error away from the rows that a subquery drops.
//     SELECT * FROM (SELECT pin::int AS n FROM t WHERE is_numeric) s WHERE 10 / n > 1 AND n > 5
// The planner would merge the two levels, and order their conditions by cost. A security barrier
// keeps `10 / n > 1` outside. It lets the leakproof `n > 5` in, though, where that becomes
// `pin::int > 5`; so an output that may raise an error needs a guard as well.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// Whether any condition in it, at any level, may raise an error.
bool has_risky_condition(const Query* statement);

// Whether it has a condition at any level.
bool drops_rows(const Query* query);

// The numbers of the outputs that may raise an error, here or in the subquery that they come from.
Bitmapset* risky_outputs(const Query* query);

// SELECT * FROM (subquery), as a barrier. It can stand wherever the subquery did, even as an arm of
// a set operation, whose own entry the planner does not treat as one.
Query* behind_barrier(const Query* subquery);

// Guards the risky outputs of every barrier in a statement, in place.
void guard_barriers(Query* statement);

}  // namespace livemv
