// Code that a table's owner can slip into a definition, which then runs as the view's owner.
#pragma once

#include "catalog/suspension.hpp"

namespace livemv {

// A copy of a definition for the planner, as rewritten() gives it. Raises an error if the sources'
// policies would run code with the owner's rights, for a role that lacks them.
Query* rewritten_for_owner(const Query* definition);

// Raises an error if a suspended definition, parsed again, has come to mean other code than its
// owner can have meant.
void require_same_code(Oid view, const Suspension& suspension, const Query* parsed);

}  // namespace livemv
