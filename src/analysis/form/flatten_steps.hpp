// The steps of flatten(). Each edits one level of a query in place.
#pragma once

#include "analysis/form/join_tree.hpp"
#include "pg/memory.hpp"

namespace livemv {

struct CteReference {
  RangeTblEntry* entry;
  int depth;
};
// The entries that read a CTE, in the query that has it or in a part of that. Its own are left out.
Vector<CteReference> references_to(const CommonTableExpr* cte, const void* tree);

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
