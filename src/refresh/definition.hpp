#pragma once

#include "pg/server.hpp"

namespace livemv {

// A locked materialized view's definition as core's REFRESH runs it: rewritten for the current
// role, with its policies and permission checks.
Query* rewritten_definition(Oid view);

}  // namespace livemv
