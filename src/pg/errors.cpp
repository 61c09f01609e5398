#include "pg/errors.hpp"

namespace livemv {

ErrorData* attempt_catching_cancel(FunctionRef<void()> work) {
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  ErrorData* volatile error = nullptr;

  BeginInternalSubTransaction(nullptr);
  MemoryContextSwitchTo(context);
  PG_TRY();
  {
    work();
    CHECK_FOR_INTERRUPTS();  // for a timeout of its own that has only just fired
    ReleaseCurrentSubTransaction();
  }
  PG_CATCH();
  {
    MemoryContextSwitchTo(context);
    error = CopyErrorData();
    FlushErrorState();
    RollbackAndReleaseCurrentSubTransaction();
    // A wait that ended in a deadlock may have timed out as well.
    if (get_timeout_indicator(LOCK_TIMEOUT, true) &&
        !get_timeout_indicator(STATEMENT_TIMEOUT, false)) {
      QueryCancelPending = 0;
    }
  }
  PG_END_TRY();
  MemoryContextSwitchTo(context);
  CurrentResourceOwner = owner;
  return error;
}

ErrorData* attempt(FunctionRef<void()> work) {
  ErrorData* error = attempt_catching_cancel(work);
  if (error != nullptr && error->sqlerrcode == ERRCODE_QUERY_CANCELED) ReThrowError(error);
  return error;
}

}  // namespace livemv
