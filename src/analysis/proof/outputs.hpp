// What a flattened query guarantees of its own rows, given its sources' constraints. Columns are
// output numbers.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv {

// Whether no two rows agree in these columns under their default equality, NULLs included.
bool is_key_of(const Query* query, std::span<const AttrNumber> columns);

bool is_never_null(const Query* query, AttrNumber column);

}  // namespace livemv
