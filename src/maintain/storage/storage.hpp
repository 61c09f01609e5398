// Where a program's stored stages are kept.
//
// Each has a locator: a B-tree on livemv.hash of its key and, unless the key is unique, on
// livemv.hash of its other columns. Hashes keep the entries small whatever the values are. Labels
// include a hash of the layout, so that nothing is ever read as what it is not.
#pragma once

#include "catalog/live_view.hpp"
#include "maintain/program.hpp"

namespace livemv {

// The column lists that the locator hashes, in its order.
Vector<Columns> locator_columns(const Stage& stage);

// Each is invalid if it is missing.
struct Storage {
  Oid relation = InvalidOid;
  Oid locator = InvalidOid;
  Oid ordered = InvalidOid;  // a B-tree on the hash of the partition, if any, and then the order
};
Storage find_storage(const LiveView& view, const Program& program, InputId stage);

}  // namespace livemv
