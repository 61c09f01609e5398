// The steps of flatten(). Each edits one level of a query in place.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv {

// The CTEs, at every level, that the server materializes only because they are read twice.
Vector<CommonTableExpr*> shared_ctes(const Query* statement);

// Makes subqueries of the CTEs that can be. `budget` is how many nodes may still be duplicated.
void inline_ctes(Query* query, int& budget);

// Merges the simple subqueries in FROM, which are already flat. Their entries stay, unused.
void merge_subqueries(Query* query);

// Visits each Var of this level, in subqueries too. Its varlevelsup says how deep it is.
void for_each_var(const void* tree, FunctionRef<void(Var*)> visit);

// Replaces Vars of this level. `meaning` gives a Var's expression at this level, in which Vars are
// replaced in turn, or null to keep it.
void substitute_vars(Query* query, FunctionRef<Node*(const Var*)> meaning);

// Whether the query holds an aggregate that belongs to an enclosing one.
bool has_outer_aggregate(const Query* query);

}  // namespace livemv
