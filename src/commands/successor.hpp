// A view's successor is a second materialized view, in the schema livemv_store, in which
// redefine_concurrently builds the new rows. It is locked for as long as that call runs.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

// Commits several times. The caller is a procedure that is alone in its transaction.
void redefine_concurrently(Oid view, const char* text);

// Drops the successors whose calls were cut short. Returns whether any other is left.
bool drop_abandoned_successors();

}  // namespace livemv
