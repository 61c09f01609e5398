#pragma once

#include "analysis/aggregate/declared.hpp"

namespace livemv {

void require_own_aggregate(Oid function);

// Checks the declaration, stores it, and rebuilds the views that use its aggregate.
void declare_aggregate(Declaration& declaration);

// False if the aggregate had no declaration.
bool undeclare_aggregate(Oid aggregate);

// Has every connection drop what it derived from the algebra of any aggregate.
void invalidate_algebra();

}  // namespace livemv
