#include "pg/errors.hpp"

// Boost is built without exceptions, and reports through these instead.
namespace boost::container {
void throw_bad_alloc() { ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory")); }
void throw_out_of_range(const char* message) { elog(ERROR, "%s", message); }
void throw_length_error(const char* message) { elog(ERROR, "%s", message); }
void throw_logic_error(const char* message) { elog(ERROR, "%s", message); }
void throw_runtime_error(const char* message) { elog(ERROR, "%s", message); }
}  // namespace boost::container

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
    ReleaseCurrentSubTransaction();
  }
  PG_CATCH();
  {
    MemoryContextSwitchTo(context);
    error = CopyErrorData();
    FlushErrorState();
    RollbackAndReleaseCurrentSubTransaction();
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
