// Creates and drops database objects, the same way on every server version.
#pragma once

#include "pg/catalogs.hpp"
#include "pg/scoped.hpp"

namespace livemv {

// Creates an index from a statement whose expressions are already analyzed. Checks no rights.
Oid define_index(Oid relid, IndexStmt* statement);

// Makes a trigger fire whatever session_replication_role says.
void enable_trigger_always(Oid table, const char* name);

// Drops an object as part of another command: no event trigger fires.
void drop_object(Oid catalog, Oid object, DropBehavior behavior = DROP_RESTRICT);

// ANALYZE, in this transaction. It does nothing if the relation is locked.
void analyze_relation(Oid relid);

// VACUUM FULL, in this transaction. The caller holds ACCESS EXCLUSIVE.
void rewrite_relation(Oid relid);

// Raises an error if a statement of this connection is using the relation, which is locked.
void require_not_in_use(Oid relid, const char* action);

// Makes every connection compile the function anew, by writing its catalog row again.
void recompile_function(Oid function);

}  // namespace livemv
