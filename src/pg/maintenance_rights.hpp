// Who may refresh a materialized view, and under which search_path, as core's REFRESH has it.
#pragma once

#include "pg/server.hpp"

namespace livemv {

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

// Until the current level of settings ends.
inline void use_search_path_of_refresh() {
#if PG_VERSION_NUM >= 170000
  RestrictSearchPath();
#endif
}

}  // namespace livemv
