#pragma once

#include "pg/server.hpp"

namespace livemv {

// Only stored rows can be locked. So a maintained table that is behind is folded before a statement
// locks its rows, as the check of a foreign key does, and the statement's snapshot then sees that.
void fold_locked_tables(QueryDesc* query, int flags);

}  // namespace livemv
