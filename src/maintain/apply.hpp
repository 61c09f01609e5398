#pragma once

#include "maintain/delta.hpp"
#include "maintain/stored_rows.hpp"
#include "refresh/refresh.hpp"

namespace livemv {

// Writes a delta to a stage's heap and indexes, through the table access method.
RefreshCounts apply_delta(Delta& delta, StoredRows& stored, bool key_is_unique);

}  // namespace livemv
