// Runs a view's query so that each process keeps the rows that it computes.
#pragma once

#include "refresh/refresh.hpp"

namespace livemv {

// Where one process puts its rows. It lives in a memory context, and is never destroyed.
class Sink {
 public:
  // False if only the leader can take this row. The leader's sink takes every row.
  virtual bool take(TupleTableSlot* row) = 0;
  virtual void finish() = 0;

 protected:
  ~Sink() = default;
};

enum class SinkKind { pages, partitions };

// An error if the leader has given the segment up.
dsm_segment* attach_segment(dsm_handle handle);

// A worker's sink of each kind, from the segment that the leader filled.
Sink* open_page_sink(dsm_segment* segment);
Sink* open_partition_sink(dsm_segment* segment);

// Runs `work` on the open view, with the fill's snapshot active and in a memory context of its own.
RefreshCounts with_view(const Fill& fill, FunctionRef<RefreshCounts(Relation view)> work);

struct FillPlan {
  PlannedStmt* statement;
  Gather* gather;  // whose input is the view's rows; null if only the leader ever has them
};

// `workers_keep_rows` plans for rows that cost nothing to gather, if a plan then has that place.
FillPlan plan_fill(const Fill& fill, bool workers_keep_rows);

// Puts a node under the Gather with which each worker feeds a sink of its own.
void add_worker_sinks(const FillPlan& plan, SinkKind kind, dsm_segment* segment);

// Lets the leader feed `sink` from that node too, if the started plan has one.
void add_leader_sink(PlanState* top, Sink& sink);

// Runs the plan in the active snapshot and finishes every sink. Returns the workers launched.
int run_fill(const Fill& fill, const FillPlan& plan, Sink& sink);

}  // namespace livemv
