// Builds query trees by hand, the same way on every server version. Build freely, without regard
// for permission records or outer-join marks on Vars, and call seal() before planning.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// SELECT, with no outputs and no FROM.
Query* make_select();

RangeTblEntry* relation_entry(Oid relid, bool inherit);
RangeTblEntry* subquery_entry(Query* subquery);
// Rows that the executor finds under `name` in its QueryEnvironment.
RangeTblEntry* tuplestore_entry(const char* name, TupleDesc columns, double rows);

// Appends to the range table and to FROM, and returns the range table index.
int add_from(Query* query, RangeTblEntry* entry);
// Appends an output. The query must have no junk entries yet.
TargetEntry* add_output(Query* query, const void* expr, const char* name = "?column?");
// ANDs a condition into WHERE.
void add_condition(Query* query, const void* condition);
// Appends one of the query's target entries to its GROUP BY.
void add_group_key(Query* query, TargetEntry* key);

// A join tree's leaf for a range table entry.
Node* make_from_item(int rtindex);
// A join, for which it adds a range table entry with no columns.
JoinExpr* make_join(Query* query, JoinType type, void* left, void* right, Node* condition);

// A reference to a column of a table, a subquery or a tuplestore.
Var* column_of(const Query* query, int rtindex, AttrNumber attno);
// What stands in the place of a dropped column.
Const* dropped_column_value();
// SELECT * FROM entry, for a subquery, a tuplestore or a relation. Dropped columns keep a place.
Query* select_all(RangeTblEntry* entry);
// Arms must agree in their columns' types and collations. One arm is returned as it is.
Query* union_all(const List* arms);

// The conditions that an expression ANDs together, at any depth.
List* conjuncts(const void* condition);
// The target entries that are not junk.
List* outputs_of(const Query* query);

// The columns of any kind of entry, as if it were the first of its range table. A dropped one is a
// NULL, so that the others keep their numbers.
List* expand_columns(RangeTblEntry* entry);

}  // namespace livemv
