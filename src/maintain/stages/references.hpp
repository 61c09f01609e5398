// Foreign keys that spare a fold a scan.
//
// If a table only gained rows, or only lost rows, and the table that refers to it did not change,
// then nothing refers to those rows, and joining them gives nothing. That is true only of a key
// that really holds: see capture/source_keys.hpp.
//
// In orders JOIN customers, a new customer would cost a scan of orders if orders.customer has no
// index. But an order that has not changed had its customer before, so it is not the new one's.
#pragma once

#include "maintain/program.hpp"

namespace livemv {

// In a linear query, a leaf that is joined to `child` by the child's foreign key.
struct Reference {
  const Query* query;
  int parent_leaf;
  InputId parent;  // the table there, or in the optional stage that is there
  InputId child;
};

// Only where the child has no index for the join. With one there is nothing much to spare.
Vector<Reference> find_references(const Program& program);

}  // namespace livemv
