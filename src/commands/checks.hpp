// What a command requires of its view and its transaction. Each raises the error that a user sees.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// A maintained table counts as a materialized view, here and below.
void require_materialized_view(Oid relid);

void require_own_view(Oid relid);

// Checks that the current user owns the materialized view, and only then waits for its lock.
void lock_own_view(Oid relid, LOCKMODE mode);

// Locks a materialized view for reading. The current user must own it or be allowed to read it.
void lock_readable_view(Oid relid);

const LiveView& require_live_view(Oid relid);

// For a function that changes a view: refuses a read-only transaction, a standby and parallel mode.
void require_writable(const char* function);

}  // namespace livemv
