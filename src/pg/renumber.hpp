// Moves and drops a view's columns, which no command does. Everything that names a column by its
// number follows: its grants, comment and dependencies, and the queries of other views.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv {

// The new number of each column, from the first on. Zero stands for one that goes.
using Renumbering = Vector<AttrNumber>;

// Pairs the columns by their names.
Renumbering renumbering_between(TupleDesc before, TupleDesc after);

// The caller holds ACCESS EXCLUSIVE on the view and on `readers`, the views whose queries name it.
// Those use no column that goes, and nothing else depends on one that moves.
void renumber_columns(Oid view, const Renumbering& numbers, const Set<Oid>& readers);

}  // namespace livemv
