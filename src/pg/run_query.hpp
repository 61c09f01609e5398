// Runs a query tree from start to end, the same way on every server version.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// Plans a rewritten SELECT with the standard planner, and sends its rows to `receiver`.
void run_query(Query* query, Snapshot snapshot, QueryEnvironment* environment,
               DestReceiver* receiver);

// Turns a relation's entry into a subquery with the same columns, as the rewriter does a view's.
void read_subquery_instead(RangeTblEntry* entry, Query* subquery);

// A copy of the next value of a finished sort of datums that are not null.
std::optional<Datum> next_sorted_datum(Tuplesortstate* sort);

// A copy of a SELECT with its relations locked, its views expanded and the current role's policies.
Query* rewritten(const Query* select);

}  // namespace livemv
