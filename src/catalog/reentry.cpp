#include "catalog/reentry.hpp"

#include "pg/scoped.hpp"

namespace livemv {

void outside_definition(FunctionRef<void()> work) {
  with_identity(GetUserId(), security_context() & ~in_definition, work);
}

void refuse_call_in_definition(const char* function) {
  if (!has_context_flag(in_definition)) return;
  ereport(ERROR, errcode(ERRCODE_E_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
          errmsg("cannot execute %s within the definition of a live view", function));
}

void refuse_write_in_definition(Relation source) {
  if (!has_context_flag(in_definition)) return;
  ereport(ERROR, errcode(ERRCODE_E_R_E_MODIFYING_SQL_DATA_NOT_PERMITTED),
          errmsg("cannot change table \"%s\" within the definition of a live view",
                 RelationGetRelationName(source)),
          errdetail("A live view reads that table."));
}

}  // namespace livemv
