// Reads and checks what a SQL function is given. A check raises the error that a user should see.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// For a function that is not strict. A view is the first argument.
Datum required_argument(FunctionCallInfo fcinfo, int argument, const char* name);
Oid view_argument(FunctionCallInfo fcinfo);

// The first argument, a regclass or a name as text. Invalid for a name that no relation has, or
// could have.
Oid relation_if_any(FunctionCallInfo fcinfo);

// Null unless the function was called as a trigger.
const TriggerData* trigger_call(FunctionCallInfo fcinfo);

// The options of livemv.enable, from argument `first` on. One that is null is left alone.
Vector<OptionChange> option_arguments(FunctionCallInfo fcinfo, int first);

// A maintained table counts as one, here and below.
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
