#include "pg/names.hpp"

#include "pg/catalogs.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

// The index starts with the name.
bool is_shared_name(Oid catalog, Oid index, Datum name) {
  ScanKeyData condition;
  ScanKeyInit(&condition, get_object_attnum_name(catalog), BTEqualStrategyNumber, F_NAMEEQ, name);
  Relation rows = table_open(catalog, AccessShareLock);
  SysScanDesc scan = systable_beginscan(rows, index, true, nullptr, 1, &condition);
  int count = 0;
  while (count < 2 && systable_getnext(scan) != nullptr) ++count;
  systable_endscan(scan);
  table_close(rows, AccessShareLock);
  return count > 1;
}

bool may_mislead(Oid catalog, Oid object, Oid role) {
  if (catalog == RelationRelationId) {
    return may_mislead(TypeRelationId, get_rel_type_id(object), role);
  }
  const Oid index = catalog == ProcedureRelationId  ? ProcedureNameArgsNspIndexId
                    : catalog == OperatorRelationId ? OperatorNameNspIndexId
                    : catalog == TypeRelationId     ? TypeNameNspIndexId
                                                    : InvalidOid;
  if (!OidIsValid(index)) return false;
  const int cache = get_object_catcache_oid(catalog);
  HeapTuple row = cached_row(cache, object);
  bool is_null = false;
  const auto column = [&](AttrNumber number) {
    return SysCacheGetAttr(cache, row, number, &is_null);
  };
  return row != nullptr &&
         !has_privs_of_role(DatumGetObjectId(column(get_object_attnum_owner(catalog))), role) &&
         is_shared_name(catalog, index, column(get_object_attnum_name(catalog)));
}

}  // namespace

NameScope current_name_scope() { return {GetUserId(), pstrdup(namespace_search_path)}; }

NameScope name_scope_in(HeapTuple function, NameScope outer) {
  const auto* form = form_of<FormData_pg_proc>(function);
  NameScope scope{form->prosecdef ? form->proowner : outer.role, outer.search_path};
  bool is_null = false;
  const Datum clauses = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proconfig, &is_null);
  for (const DefElem* clause : each<DefElem>(is_null ? NIL : untransformRelOptions(clauses))) {
    if (pg_strcasecmp(clause->defname, "search_path") == 0) scope.search_path = strVal(clause->arg);
  }
  return scope;
}

Set<Oid> schemas_for(const char* qualifier, NameScope scope) {
  Set<Oid> schemas;
  const auto add = [&](const char* name) {
    const Oid schema = name != nullptr ? get_namespace_oid(name, true) : InvalidOid;
    if (OidIsValid(schema) && !isAnyTempNamespace(schema)) schemas.insert(schema);
  };
  add(qualifier != nullptr ? qualifier : "pg_catalog");
  List* names = NIL;
  if (qualifier == nullptr) SplitIdentifierString(pstrdup(scope.search_path.data()), ',', &names);
  for (const char* name : each<char>(names)) {
    add(strcmp(name, "$user") == 0 ? GetUserNameFromId(scope.role, true) : name);
  }
  return schemas;
}

const char* search_path_safe_for(Oid role) {
  StringInfo path = makeStringInfo();
  for (const Oid schema : each<Oid>(search_path_schemas())) {
    bool is_unsafe = isAnyTempNamespace(schema);
    scan_rows<FormData_pg_depend>(
        DependRelationId, DependReferenceIndexId,
        {{Anum_pg_depend_refclassid, NamespaceRelationId}, {Anum_pg_depend_refobjid, schema}},
        [&](const FormData_pg_depend& row) {
          CHECK_FOR_INTERRUPTS();
          is_unsafe = is_unsafe || may_mislead(row.classid, row.objid, role);
        });
    if (!is_unsafe) appendStringInfo(path, "%s, ", quote_identifier(get_namespace_name(schema)));
  }
  appendStringInfoString(path, "pg_temp");
  return path->data;
}

}  // namespace livemv
