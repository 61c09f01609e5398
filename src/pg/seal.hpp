#pragma once

#include "pg/server.hpp"

namespace livemv {

// Readies a tree that was built or edited by hand for standard_planner, in place and at every
// level. It recomputes hasSubLinks, hasAggs, hasWindowFuncs and hasTargetSRFs and, from 16 on, the
// outer joins that null each Var. The sealed query asks for no permissions, except on a relation
// that it writes. The tree may share nodes, and a JoinExpr may lack its range table entry. All
// nodes below the root are new afterwards.
void seal(Query* query);

}  // namespace livemv
