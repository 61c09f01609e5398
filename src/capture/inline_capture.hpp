#pragma once

#include "pg/server.hpp"

namespace livemv {

// Has an INSERT, UPDATE, DELETE or MERGE whose executor has started capture each row as it writes
// it.
void capture_inline(const QueryDesc* query);

}  // namespace livemv
