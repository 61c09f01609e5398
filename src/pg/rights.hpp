// Ownership and permission checks, the same way on every server version.
#pragma once

#include "pg/catalogs.hpp"

namespace livemv {

// Returns invalid if the relation is gone.
inline Oid owner_of_relation(Oid relid) {
  const auto row = relation_row(relid);
  return row ? row->relowner : InvalidOid;
}

inline bool acts_as_owner(Oid role, Oid relid) {
  return has_privs_of_role(role, owner_of_relation(relid));
}

inline void must_own_relation(Oid relid) {
  if (!acts_as_owner(GetUserId(), relid)) {
    aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(relid)),
                   get_rel_name(relid));
  }
}

inline bool may_execute(Oid function, Oid role = GetUserId()) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE) == ACLCHECK_OK;
#else
  return pg_proc_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

// Raises the error that starting the plan would raise for want of rights on a relation.
inline void check_plan_rights(const PlannedStmt* plan) {
#if PG_VERSION_NUM >= 160000
  ExecCheckPermissions(plan->rtable, plan->permInfos, true);
#else
  ExecCheckRTPerms(plan->rtable, true);
#endif
}

// Raises an error unless core's REFRESH would let the current user refresh the view.
inline void check_may_refresh(Oid view) {
#if PG_VERSION_NUM >= 170000
  const AclResult result = pg_class_aclcheck(view, GetUserId(), ACL_MAINTAIN);
#elif PG_VERSION_NUM >= 160000
  const AclResult result =
      object_ownercheck(RelationRelationId, view, GetUserId()) ? ACLCHECK_OK : ACLCHECK_NOT_OWNER;
#else
  const AclResult result =
      pg_class_ownercheck(view, GetUserId()) ? ACLCHECK_OK : ACLCHECK_NOT_OWNER;
#endif
  if (result != ACLCHECK_OK) aclcheck_error(result, OBJECT_MATVIEW, get_rel_name(view));
}

// Sets the search_path that core's REFRESH uses, until the current level of settings ends.
inline void use_search_path_of_refresh() {
#if PG_VERSION_NUM >= 170000
  RestrictSearchPath();
#endif
}

}  // namespace livemv
