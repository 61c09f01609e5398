#include "commands/checks.hpp"
#include "catalog/reentry.hpp"
#include "ddl/guard.hpp"
#include "locking/view_locks.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

void check_view(Oid relid, FunctionRef<void()> check_rights) {
  require_materialized_view(relid);
  check_rights();
  refuse_if_ours(relid, "use");
}

void lock_checked(Oid relid, LOCKMODE mode, FunctionRef<void()> check_rights) {
  check_view(relid, check_rights);
  lock_view(relid, mode);
  check_view(relid, check_rights);
}

}  // namespace

void require_materialized_view(Oid relid) {
  const FormData_pg_class row = require_relation(relid);
  if (row.relkind != RELKIND_MATVIEW && find_live_view(relid) == nullptr) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a materialized view", NameStr(row.relname)),
            errhint("A live view starts with CREATE MATERIALIZED VIEW."));
  }
}

void require_own_view(Oid relid) {
  check_view(relid, [&] { must_own_relation(relid); });
}

void lock_own_view(Oid relid, LOCKMODE mode) {
  lock_checked(relid, mode, [&] { must_own_relation(relid); });
}

void lock_readable_view(Oid relid) {
  lock_checked(relid, AccessShareLock, [&] {
    if (acts_as_owner(GetUserId(), relid)) return;
    aclcheck_error(pg_class_aclcheck(relid, GetUserId(), ACL_SELECT),
                   get_relkind_objtype(get_rel_relkind(relid)), get_rel_name(relid));
  });
}

const LiveView& require_live_view(Oid relid) {
  const LiveView* view = find_live_view(relid);
  if (view == nullptr) {
    require_materialized_view(relid);
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("materialized view \"%s\" is not live", get_rel_name(relid)),
            errhint("Call livemv.enable() on it first."));
  }
  return *view;
}

void require_writable(const char* function) {
  PreventCommandIfReadOnly(function);
  PreventCommandDuringRecovery(function);
  PreventCommandIfParallelMode(function);
  refuse_call_in_definition(function);
}

}  // namespace livemv
