// Reads the arguments of a SQL function.
#pragma once

#include "commands/checks.hpp"

namespace livemv {

// These raise an error for a null argument, which a function that is not strict may get. A view is
// always the first argument.
Datum required_argument(FunctionCallInfo fcinfo, int argument, const char* name);
Oid view_argument(FunctionCallInfo fcinfo);

// The first argument, a regclass or a name as text. Invalid for a name that no relation has, or
// could have.
Oid relation_if_any(FunctionCallInfo fcinfo);

// Null unless the function was called as a trigger.
const TriggerData* trigger_call(FunctionCallInfo fcinfo);

// For the procedure NAME_concurrently, which commits.
void require_own_transaction(FunctionCallInfo fcinfo, const char* name);

// The options of livemv.enable, from argument `first` on. One that is null is left alone.
Vector<OptionChange> option_arguments(FunctionCallInfo fcinfo, int first);

}  // namespace livemv
