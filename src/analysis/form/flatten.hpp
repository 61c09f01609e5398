// The normal form of a query tree, from which both maintenance and matching work.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// A copy of a SELECT, with its plain views already expanded, that gives the same result and in
// which, at every level:
//   - no Var refers to a join or to a grouping entry, or carries outer-join marks;
//   - there is no RIGHT JOIN, and the range table holds only what the query uses;
//   - a CTE is a subquery in FROM, unless it is recursive, volatile or read by one that stays;
//   - a subquery in FROM that only selects, projects and joins is merged into its parent, wherever
//     that keeps its meaning;
//   - a whole-row reference to a table or subquery is a ROW of its columns, wherever that keeps its
//     meaning, and a virtual generated column is its expression;
//   - a simple EXISTS has no outputs;
//   - an entry is LATERAL only if it has lateral references.
// It nests no FromExpr in a join tree that had none. Entries are numbered from left to
// right, each join after its sides. A join has an entry with no columns, so ruleutils cannot print
// the result. References to enclosing queries stay. Of an INSERT, UPDATE, DELETE or MERGE, only
// the CTEs and the SELECTs inside are flattened.
//
// A CTE also stays if it is read twice and depends on row order, or if copying it would make the
// query huge. One marked MATERIALIZED becomes a security barrier, and so does one that is read
// twice if any condition is risky. From 16 on, a Var still refers to a join if it is the whole row
// of one that an outer join nulls; that entry keeps its columns.
//
// Constants are not folded. It takes no lock. seal() the result before planning it. A caller
// that limits the steps must discard the result if they have run out.
Query* flatten(const Query* query);

// A subquery with a WHERE stays if it is a side of a FULL JOIN. This copy of one flat level has a
// nested FromExpr in its place. Null if there is no such subquery.
Query* with_full_sides_merged(const Query* flat);

// After the join tree of one flat level was edited: drops the entries that it no longer has,
// numbers the others, and works out which are LATERAL. All nodes below the query are new
// afterwards.
void tidy_range_table(Query* query);

}  // namespace livemv
