// Changes the columns of a view or a materialized view, which no command does. The caller holds
// ACCESS EXCLUSIVE, and has checked rights.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"
#include "pg/renumber.hpp"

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

// Zero, for the whole view, and the number of each column.
Vector<AttrNumber> every_column(Oid view);

// What becomes of a view's columns, which are known by their names. Each list has old numbers.
struct ColumnChanges {
  ColumnChanges(TupleDesc before, TupleDesc after);

  bool renumbers() const { return !dropped.empty() || !moved.empty(); }
  Vector<AttrNumber> all() const;
  bool none() const { return !widens && all().empty(); }

  Renumbering numbers;
  bool widens;
  Vector<AttrNumber> dropped;
  Vector<AttrNumber> moved;
  Vector<AttrNumber> retyped;
};

// Raises an error if the view cannot have these columns, other views' queries aside.
void check_columns(Oid view, TupleDesc after);

// False, with a notice, for an index on a column that is dropped.
bool outlasts(Oid index, const ColumnChanges& changes);
// Makes the same index, by its columns' names, on another view.
Oid copy_index(Oid index, Oid view, const char* name);

enum class Heap {
  outdated,  // if the columns change, a materialized view loses its rows and is left unpopulated
  fitting,   // its rows have the new columns already
};

// Gives the view this query, and these columns for it. Indexes on those that change are made again,
// except those that `is_disposable`. No view may use a column that goes, and the caller must parse
// the views_using a retyped one again.
void replace_view_query(Oid view, const Query* query, TupleDesc columns, Heap heap,
                        FunctionRef<bool(Oid index)> is_disposable);

// The same for a query that has the view's columns.
void replace_view_query(Oid view, const Query* query);

}  // namespace livemv
