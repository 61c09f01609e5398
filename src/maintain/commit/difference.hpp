// Hands what changed in a view to the live views that read it, as if it were a table.
#pragma once

#include "capture/horizon.hpp"
#include "maintain/stages/delta.hpp"
#include "pg/function_ref.hpp"
#include "pg/server.hpp"

namespace livemv {

// The delta has the view's first `width` columns, and any others count as NULL.
void pass_on(Relation view, Delta& delta, int width);

// Runs `replace`, which changes a materialized view's rows behind capture's back and may add
// columns to it. The live views that read it then get, as a delta, only the difference in the
// columns that it had. The caller holds ACCESS EXCLUSIVE.
void passing_difference(Oid view, FunctionRef<void()> replace);

// Tells the horizon how the table's frozen rows differ from a query that the rewriter has seen.
void find_late_rows(Oid table, Query* query, Horizon& horizon);

}  // namespace livemv
