#pragma once

#include "pg/function_ref.hpp"
#include "pg/server.hpp"

namespace livemv {

// Runs `replace`, which changes a materialized view's rows behind capture's back and may add
// columns to it. The live views that read it then get, as a delta, only the difference in the
// columns that it had. The caller holds ACCESS EXCLUSIVE.
void passing_difference(Oid view, FunctionRef<void()> replace);

}  // namespace livemv
