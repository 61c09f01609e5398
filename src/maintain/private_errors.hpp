// A definition runs with its owner's rights, on behalf of readers and writers who have fewer. Its
// errors can quote a source's values, as in: invalid input syntax for type integer: "secret".
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// Whether the role has SELECT on the whole table, and no policy applies to it.
bool reads_every_row(Oid role, Oid table);

// True for the view's owner, and for a role that can read the whole of every source.
bool may_see_errors(Oid role, const LiveView& view);

// Runs `work`, which computes the view. An error that `role` may not see keeps its SQLSTATE, and
// its text goes to the server's log alone.
void with_private_errors(Oid role, const LiveView& view, FunctionRef<void()> work);

}  // namespace livemv
