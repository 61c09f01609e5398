// Divides a query's groups among processes by hash, so that each finishes its own.
//
//   SELECT k, sum(v) FROM t GROUP BY k
//
// becomes a UNION ALL of the same query for each share of k's hashes, which the planner can run as
// a Parallel Append. Every process then reads all of t, but no partial group is gathered.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// Null if the query is not of that kind.
Query* divide_groups(const Query* query);

}  // namespace livemv
