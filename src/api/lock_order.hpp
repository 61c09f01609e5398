// A writer needs a view's journal as it commits. So whoever locks a journal exclusively must first
// wait out the writers of the view's sources: they would deadlock if it went on to lock a source.
#pragma once

#include "pg/server.hpp"

namespace livemv {

void lock_tables_read_by(Oid view, LOCKMODE mode);

// Has DROP OWNED, REASSIGN OWNED and DROP EXTENSION, which come upon journals in any order, do so.
void install_lock_order();

}  // namespace livemv
