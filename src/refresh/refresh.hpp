// Fills the heap of any materialized view from a query, with parallel workers where it can.
// Nothing here knows of live views. The caller has checked rights, taken the view's lock and then
// the snapshot, and become the view's owner.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/planner.hpp"
#include "pg/server.hpp"

namespace livemv {

struct Fill {
  Oid view;
  Query* query;       // rewritten and locked, ready for the planner, which may scribble on it
  Snapshot snapshot;  // registered by the caller
  int executor_flags = 0;
  planner_hook_type planner = plan_verbatim;
};

struct RefreshCounts {
  uint64 inserted = 0;
  uint64 deleted = 0;
  int workers = 0;  // launched
};

// A row of the view that came (+1) or went (-1).
using RowChanged = FunctionRef<void(TupleTableSlot* row, int weight)>;

// Registers the plan node that parallel workers look up by name.
void register_sink_scan();

// Fills a new heap, swaps it in and marks the view populated. Needs ACCESS EXCLUSIVE, and the view
// not open in this connection. As after core's REFRESH, every snapshot sees the new rows.
RefreshCounts swap_rows(const Fill& fill);

// Applies only the difference from the rows stored in `fill.snapshot`. Needs a populated view, and
// a lock that keeps other writers of it away. Every deletion is reported before any insertion.
RefreshCounts merge_rows(const Fill& fill, RowChanged changed);

}  // namespace livemv
