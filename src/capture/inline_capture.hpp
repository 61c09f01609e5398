#pragma once

#include "pg/server.hpp"

namespace livemv {

// Makes an INSERT, UPDATE, DELETE or MERGE capture each row as it writes it. The statement's
// executor must have started.
void capture_inline(const QueryDesc* query);

}  // namespace livemv
