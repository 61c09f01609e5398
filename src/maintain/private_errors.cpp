#include "maintain/private_errors.hpp"

#include "maintain/storage/table_write.hpp"

namespace livemv {
namespace {

// These are about the server's state, or are what a maintained table's constraints are for.
bool is_public(const ErrorData* error) {
  const int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);
  return error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE ||
         category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_INSUFFICIENT_RESOURCES ||
         category == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE ||
         category == ERRCODE_OPERATOR_INTERVENTION || is_rejection(error);
}

[[noreturn]] void rethrow_privately(MemoryContext context, const char* name) {
  MemoryContextSwitchTo(context);
  ErrorData* error = CopyErrorData();
  FlushErrorState();
  if (!is_public(error)) {
    const char* detail = error->detail_log != nullptr ? error->detail_log : error->detail;
    error->detail_log =
        detail != nullptr ? psprintf("%s: %s", error->message, detail) : error->message;
    error->message = psprintf("live view %s cannot be computed", name);
    error->detail = pstrdup("Its owner can see why.");
    error->hint = error->context = error->internalquery = nullptr;
    error->cursorpos = error->internalpos = 0;
  }
  ReThrowError(error);
}

}  // namespace

bool reads_every_row(Oid role, Oid table) {
  return pg_class_aclcheck(table, role, ACL_SELECT) == ACLCHECK_OK &&
         check_enable_rls(table, role, true) != RLS_ENABLED;
}

bool may_see_errors(Oid role, const LiveView& view) {
  return has_privs_of_role(role, view.owner) ||
         std::ranges::all_of(view.definition->sources, [&](const Source& source) {
           return reads_every_row(role, source.relid);
         });
}

void with_private_errors(Oid role, const LiveView& view, FunctionRef<void()> work) {
  if (may_see_errors(role, view)) return work();
  MemoryContext context = CurrentMemoryContext;
  const char* name = pstrdup(view.name);
  PG_TRY();
  { work(); }
  PG_CATCH();
  { rethrow_privately(context, name); }
  PG_END_TRY();
}

}  // namespace livemv
