// Computes a stale view's definition for a reader who names the view.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// Whether the definition gives the same rows whoever runs it and under whichever settings, runs
// nobody's code, and raises no error that the reader may not see. It can then be a subquery of the
// reader's statement. A SERIALIZABLE reader may also inline what only it would run in the same way.
bool can_inline(const LiveView& view);

// Runs a definition on its own, as REFRESH would, so that the reader gets only its rows.
// `conditions` are harmless_conditions with no parameters. With no `rows`, the result is dropped.
void compute_definition(const LiveView& view, Snapshot snapshot, const List* conditions,
                        Tuplestorestate* rows);

// What the planner puts on compute_definition.
Cost cost_of_computing(const LiveView& view, Snapshot snapshot, const List* conditions);

// Whether the server must see what this transaction depends on. It finds the conflicts among
// SERIALIZABLE transactions by the rows that they read and write, and their writers write no view.
bool must_read_sources();

// Runs a definition's plan as a read by name, through the gate. The rows
// must have these `columns`, and `context` is the tuplestore's.
void store_rows_of(PlannedStmt* plan, const char* text, Tuplestorestate* rows,
                   MemoryContext context, TupleDesc columns);

}  // namespace livemv
