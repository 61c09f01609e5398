#pragma once

#include "pg/server.hpp"

namespace livemv {

// Counts the rows by which a live view, with its pending changes, differs from its definition.
int64 verify_view(Oid view);

}  // namespace livemv
