// Carries a live view across a change to the members of a union that it reads.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// For both, the caller holds the view's refresh lock, and has waited out the writers of the
// members that come or go.

// Folds all that is pending, as a member that has a branch requires. The writers of every source
// must have been waited out. Returns whether it could.
bool fold_everything(const LiveView& view);

// Call it once the union has its new rule, with the view as it was. It turns the rows of the
// members that came or went into this transaction's changes. If it returns false or raises an
// error, the view must be outdated.
bool follow_members(const LiveView& before, bool folded_everything);

}  // namespace livemv
