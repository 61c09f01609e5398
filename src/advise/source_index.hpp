// A view by day cannot answer for the part of a day that  t > now() - interval '7 days'  cuts off.
// The sources do, and with no index on t that costs as much as the whole query. So the advisor
// imagines that index, and proposes it with the view.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv::advise {

// A B-tree on one column, which does not exist.
struct SourceIndex {
  Oid table;
  const char* column;

  // As in CREATE INDEX:  public.orders (placed_at)
  const char* target() const;
  // May be run twice, since two proposals may need the same index.
  const char* sql() const;
};

// On the first column that the statement bounds by the clock, and that leads no index. Or null.
const SourceIndex* index_for_clock_bound(const Query* statement);

// The plan is only good for its costs. The planner changes the query.
PlannedStmt* plan_with_index(Query* query, const SourceIndex& index);

// For the hook on each relation that the planner looks at.
void add_imagined_index(PlannerInfo* root, Oid table, bool is_parent, RelOptInfo* relation);

}  // namespace livemv::advise
