#pragma once

#include "pg/function_ref.hpp"
#include "pg/server.hpp"

namespace livemv {

// `cleanup` follows `work`, even if that raises an ERROR.
void with_cleanup(FunctionRef<void()> work, FunctionRef<void()> cleanup);

// Runs `work` in a subtransaction, in the caller's memory context. On an ERROR it rolls back and
// returns the error; otherwise null. Not for parallel mode, which forbids subtransactions.
ErrorData* attempt_catching_cancel(FunctionRef<void()> work);

// Works like attempt_catching_cancel, but a cancel or a statement timeout still ends the statement.
ErrorData* attempt(FunctionRef<void()> work);

// Inside `work`, which may only read the catalogs and compute, an attempt starts no subtransaction.
// It gives back what it held by itself.
void without_subtransactions(FunctionRef<void()> work);

}  // namespace livemv
