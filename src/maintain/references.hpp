// Foreign keys that spare a fold a scan.
//
// If a table only gained rows, or only lost rows, and the table that refers to it did not change,
// then nothing refers to those rows, and joining them gives nothing. That is true only of a key
// that really holds: a replica's writes and disabled triggers can break one. So a recomputation
// checks the keys and records their stamp, and the fold of any unchecked write takes the stamp
// away.
#pragma once

#include "analysis/keys.hpp"
#include "maintain/program.hpp"

namespace livemv {

// In a linear query, a leaf that is joined to `child` by the child's foreign key.
struct Reference {
  const Query* query;
  int parent_leaf;
  InputId child;
  ForeignKey key;
};

// Only where the child has no index for the join. With one there is nothing much to spare.
Vector<Reference> find_references(const Program& program);

// Zero for none.
int32 stamp_of(const Vector<Reference>& references);

// Whether every referring row has its parent, in the active snapshot.
bool references_hold(const Program& program, const Vector<Reference>& references);

}  // namespace livemv
