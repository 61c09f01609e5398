#pragma once

#include "pg/utility_hook.hpp"

namespace livemv {

// Makes an INSERT, UPDATE, DELETE or MERGE capture each row as it writes it. The statement's
// executor must have started.
void capture_inline(const QueryDesc* query);

// A COPY has no hook once its executor exists. So this gives one that loads a source the condition
// livemv.capture_copy(), which calls the next function before each row.
PlannedStmt* with_inline_capture(PlannedStmt* copy_command);
// `routed` counts the partitions that earlier calls have seen, and is -1 before the first.
void capture_copy_inline(int& routed);

}  // namespace livemv
