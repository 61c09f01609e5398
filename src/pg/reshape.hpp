// Changes the columns of a view or a materialized view, which no command does. The caller holds
// ACCESS EXCLUSIVE, and has checked rights.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv {

// Returns a copy of the view's columns. Views have no dropped columns.
TupleDesc columns_of_view(Oid view);

// The columns that a view would have with this query, under the names that it has now.
TupleDesc columns_for(Oid view, const Query* query);

// The columns that both have, and in which they differ by type, modifier or collation.
Vector<AttrNumber> retyped_columns(TupleDesc before, TupleDesc after);

// Prints the type as a column's definition would, such as: text COLLATE "C"
const char* type_of_column(TupleDesc columns, AttrNumber attno);

// The views and materialized views whose queries use any of these columns.
Set<Oid> views_using(Oid relid, const Vector<AttrNumber>& columns);

// Gives the view this query, and its columns. They may have other types, and there may be more.
// If so, a materialized view loses its rows and is left unpopulated. Its indexes on retyped columns
// are made again, except those that `is_disposable`. The caller must parse the views_using them
// again.
void replace_view_query(Oid view, const Query* query, FunctionRef<bool(Oid index)> is_disposable);

// The same for a query that has the view's columns.
void replace_view_query(Oid view, const Query* query);

}  // namespace livemv
