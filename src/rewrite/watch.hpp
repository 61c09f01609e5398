// Tells whether a plan that rides along in another is still valid. The plan cache knows too, but it
// has already handed the plan over when the gate takes the views' locks and hears the latest news.
#pragma once

#include "pg/server.hpp"

namespace livemv {

using Stamp = uint64;

// Starts watching relations, by OID. A change to any role counts as a change to all of them.
Stamp watch(const List* relations);

bool unchanged_since(Stamp stamp, const List* relations);

// Grows with every invalidation of a relation or a role, watched or not.
uint64 invalidations_heard();

}  // namespace livemv
