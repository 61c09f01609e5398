#include "pg/errors.hpp"

#include "pg/locks.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

bool only_reads = false;

ErrorData* attempt_to_read(FunctionRef<void()> work) {
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner outer = CurrentResourceOwner;
  ResourceOwner owner = CurrentResourceOwner = ResourceOwnerCreate(outer, "livemv attempt");
  const Oid user = GetUserId();
  const int security = security_context();
  const int level = NewGUCNestLevel();
  ErrorData* volatile error = nullptr;
  PG_TRY();
  { work(); }
  PG_CATCH();
  {
    MemoryContextSwitchTo(context);
    error = CopyErrorData();
    FlushErrorState();
    LWLockReleaseAll();
    UnlockBuffers();
    LockErrorCleanup();
    SetUserIdAndSecContext(user, security);
  }
  PG_END_TRY();
  AtEOXact_GUC(false, level);
  CurrentResourceOwner = outer;
  discard_resources(owner);
  return error;
}

}  // namespace

void without_subtransactions(FunctionRef<void()> work) { with_value(only_reads, true, work); }

void with_cleanup(FunctionRef<void()> work, FunctionRef<void()> cleanup) {
  PG_TRY();
  { work(); }
  PG_CATCH();
  {
    cleanup();
    PG_RE_THROW();
  }
  PG_END_TRY();
  cleanup();
}

ErrorData* attempt_catching_cancel(FunctionRef<void()> work) {
  if (only_reads) return attempt_to_read(work);
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  ErrorData* volatile error = nullptr;

#ifdef USE_ASSERT_CHECKING
  // The server asserts that no subtransaction is rolled back directly into COMMIT or PREPARE.
  if (!IsSubTransaction()) {
    BeginInternalSubTransaction(nullptr);
    MemoryContextSwitchTo(context);
    error = attempt_catching_cancel(work);
    ReleaseCurrentSubTransaction();
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
    return error;
  }
#endif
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
