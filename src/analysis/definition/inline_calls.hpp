// Puts the body of a SQL function that reads tables or the clock in the place of its call, so that
// those are sources like any other:
//     SELECT seats_of(plan) FROM tenants
// becomes
//     SELECT (SELECT seats FROM plans WHERE name = tenants.plan) FROM tenants
//
// That takes a body that is one parsed SELECT, since only such a body binds its names and has
// dependencies that lead from a table to the view.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// Edits one level of a query that `caller` runs. `admits` hears of each call that can be replaced,
// with the subquery that will stand for it, if any.
using BodyFilter = FunctionRef<bool(Oid function, const Query* body)>;
void inline_source_readers(Query* query, Oid caller, BodyFilter admits);

}  // namespace livemv
