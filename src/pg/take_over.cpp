#include "pg/take_over.hpp"

#include "pg/catalogs.hpp"
#include "pg/heap_swaps.hpp"

namespace livemv {
namespace {

void take_heap(Oid view, const FormData_pg_class& from) {
  edit_rows<FormData_pg_class>(RelationRelationId, ClassOidIndexId, {{Anum_pg_class_oid, view}},
                               [&](FormData_pg_class& row) {
                                 row.relfilenode = from.relfilenode;
                                 row.reltoastrelid = from.reltoastrelid;
                                 row.relfrozenxid = from.relfrozenxid;
                                 row.relminmxid = from.relminmxid;
                                 row.relpages = from.relpages;
                                 row.reltuples = from.reltuples;
                                 row.relallvisible = from.relallvisible;
                                 row.relhasindex = true;
                                 return true;
                               });
  if (OidIsValid(from.reltoastrelid))
    changeDependencyFor(RelationRelationId, from.reltoastrelid, RelationRelationId, from.oid, view);
}

}  // namespace

void exchange_heaps(Oid view, Oid other) {
  const FormData_pg_class before = require_relation(view);
  with_swaps(Swaps::known, [&] {
    take_heap(view, require_relation(other));
    take_heap(other, before);
    CommandCounterIncrement();
  });
}

void move_index(Oid index, Oid view, const char* name) {
  const Oid from = IndexGetRelation(index, false);
  LockRelationOid(index, AccessExclusiveLock);
  edit_rows<FormData_pg_index>(IndexRelationId, IndexRelidIndexId,
                               {{Anum_pg_index_indexrelid, index}},
                               [&](FormData_pg_index& row) { return row.indrelid = view, true; });
  edit_rows<FormData_pg_class>(RelationRelationId, ClassOidIndexId, {{Anum_pg_class_oid, index}},
                               [&](FormData_pg_class& row) {
                                 namestrcpy(&row.relname, name);
                                 row.relnamespace = get_rel_namespace(view);
                                 return true;
                               });
  changeDependencyFor(RelationRelationId, index, RelationRelationId, from, view);
  CacheInvalidateRelcacheByRelid(from);
  CacheInvalidateRelcacheByRelid(view);
  CommandCounterIncrement();
}

void rename_toast(Oid view) {
  const Oid toast = require_relation(view).reltoastrelid;
  if (!OidIsValid(toast)) return;
  RenameRelationInternal(toast, psprintf("pg_toast_%u", view), true, false);
  RenameRelationInternal(toast_get_valid_index(toast, AccessExclusiveLock),
                         psprintf("pg_toast_%u_index", view), true, true);
  CommandCounterIncrement();
}

}  // namespace livemv
