// Which views read which, at any remove, by their rules. This analyzes no view.
// A maintained table reads its holder, which stands for it among the views.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/memory.hpp"

namespace livemv {

// What the query of a view or a materialized view names. Empty for an ordinary table.
Vector<Oid> relations_read_by(Oid relid);

// The views and materialized views whose queries name this relation.
Set<Oid> views_naming(Oid relid);

// `roots` and the views downstream of them, each after all those that it reads. The walk neither
// lists nor passes a view that `enters` rejects.
Vector<Oid> downstream_of(const Set<Oid>& roots, FunctionRef<bool(Oid view)> enters);

// The relations by which `from` reads `to`, with those two at the ends, or none. A parent reads its
// children. The views on the way are locked in `mode`, so that no other command closes a cycle.
Vector<Oid> path_between(Oid from, Oid to, LOCKMODE mode = NoLock);

}  // namespace livemv
