#pragma once

#include "analysis/definition/effects.hpp"

namespace livemv {

// Hashes the functions, types and libraries that a query relies on, and all that those rely on in
// turn. Lists them in the definition's `functions` and `types`, and adds to its `relations`.
uint64 hash_user_objects(const Effects& effects, NameScope scope, Definition& definition);

}  // namespace livemv
