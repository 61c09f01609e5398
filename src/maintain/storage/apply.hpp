#pragma once

#include "maintain/stages/delta.hpp"
#include "maintain/storage/stored_rows.hpp"
#include "refresh/refresh.hpp"

namespace livemv {

// Writes a delta to a stage's heap and indexes, through the table access method.
RefreshCounts apply_delta(Delta& delta, StoredRows& stored, bool key_is_unique);

}  // namespace livemv
