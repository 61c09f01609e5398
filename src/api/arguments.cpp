#include "api/arguments.hpp"

#include "api/guard.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

void lock_checked(Oid relid, LOCKMODE mode, FunctionRef<void()> check_rights) {
  const auto check = [&] {
    require_materialized_view(relid);
    check_rights();
    refuse_if_ours(relid, "use");
  };
  check();
  LockRelationOid(relid, mode);
  check();
}

}  // namespace

Oid view_argument(FunctionCallInfo fcinfo) {
  if (PG_ARGISNULL(0)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("view must not be null"));
  }
  return PG_GETARG_OID(0);
}

void require_materialized_view(Oid relid) {
  const auto row = relation_row(relid);
  if (!row) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            errmsg("relation with OID %u does not exist", relid));
  }
  if (row->relkind != RELKIND_MATVIEW) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a materialized view", NameStr(row->relname)),
            errhint("A live view starts with CREATE MATERIALIZED VIEW."));
  }
}

void lock_own_view(Oid relid, LOCKMODE mode) {
  lock_checked(relid, mode, [&] { must_own_relation(relid); });
}

void lock_readable_view(Oid relid) {
  lock_checked(relid, AccessShareLock, [&] {
    if (acts_as_owner(GetUserId(), relid)) return;
    aclcheck_error(pg_class_aclcheck(relid, GetUserId(), ACL_SELECT), OBJECT_MATVIEW,
                   get_rel_name(relid));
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
}

}  // namespace livemv
