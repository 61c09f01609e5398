// The steps of flatten(). Each edits one level of a query in place.
#pragma once

#include "analysis/form/join_tree.hpp"
#include "pg/memory.hpp"

namespace livemv {

// The CTEs, at every level, that the server materializes only because they are read twice.
Vector<CommonTableExpr*> shared_ctes(const Query* statement);

// Makes subqueries of the CTEs that can be. `budget` is how many nodes may still be duplicated.
void inline_ctes(Query* query, int& budget);

// Merges the simple subqueries in FROM, which are already flat. Their entries stay, unused.
void merge_subqueries(Query* query);

// Replaces Vars of this level. `meaning` gives a Var's expression at this level, in which Vars are
// replaced in turn, or null to keep it.
void substitute_vars(Query* query, FunctionRef<Node*(const Var*)> meaning);

}  // namespace livemv
