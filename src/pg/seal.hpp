// The last step before a hand-made query tree is planned.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// Readies a tree that was built or edited by hand for the planner, in place and at every
// level. It recomputes hasSubLinks, hasAggs, hasWindowFuncs and hasTargetSRFs and, from 16 on, the
// outer joins that null each Var. The sealed query asks for no permissions, except on a relation
// that it writes. The tree may share nodes, and a JoinExpr may lack its range table entry. All
// nodes below the root are new afterwards.
void seal(Query* query);

// Whether seal() was given this root. The tree cannot be printed as SQL: its joins list no columns.
bool is_sealed(const Query* query);

// The planner merges a UNION ALL into its parent even if it is a security barrier, and then mixes
// the outer conditions with the arms' own. This makes such an entry select from its UNION ALL, and
// leaves any other alone. seal() does so for every entry.
void reinforce_barrier(RangeTblEntry* entry);

}  // namespace livemv
