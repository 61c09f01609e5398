// A new partition or child with no rows changes a view's fingerprint but not its result. Tables
// that are partitioned by time get one every day, which must not cost their views a rebuild.
#pragma once

#include "catalog/live_view.hpp"
#include "ddl/ddl_events.hpp"

namespace livemv {

// Before a command: if all that it does is give a table a child, notes the fingerprints of the
// views on that table.
void note_fingerprints(const Node* statement);

// After the command: if the child is empty, and the view's rows were computed under the noted
// fingerprint, records them under the new one. Returns whether it did. A snapshot that does not see
// this finds the two different, and so takes the view for stale.
bool carry_over_fingerprint(const LiveView& view, const DdlEvents& notes);

}  // namespace livemv
