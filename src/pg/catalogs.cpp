#include "pg/catalogs.hpp"

namespace livemv {

HeapTuple cached_row(int cache, Oid key) {
  return SearchSysCacheCopy1(cache, ObjectIdGetDatum(key));
}

HeapTuple required_row(int cache, Oid key) {
  HeapTuple row = cached_row(cache, key);
  if (row == nullptr) elog(ERROR, "cache lookup failed for object %u", key);
  return row;
}

char* text_column(int cache, HeapTuple row, AttrNumber column) {
  bool is_null = false;
  const Datum value = SysCacheGetAttr(cache, row, column, &is_null);
  return is_null ? nullptr : TextDatumGetCString(value);
}

Vector<HeapTuple> rows_with(Oid catalog, Oid index, AttrNumber column, Oid key) {
  ScanKeyData condition;
  ScanKeyInit(&condition, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(key));
  Relation relation = table_open(catalog, AccessShareLock);
  SysScanDesc scan = systable_beginscan(relation, index, true, nullptr, 1, &condition);
  Vector<HeapTuple> rows;
  while (HeapTuple row = systable_getnext(scan)) {
    rows.push_back(HeapTupleHasExternal(row) ? toast_flatten_tuple(row, RelationGetDescr(relation))
                                             : heap_copytuple(row));
  }
  systable_endscan(scan);
  table_close(relation, AccessShareLock);
  return rows;
}

Vector<const FormData_pg_attribute*> columns_of_relation(Oid relid) {
  Vector<const FormData_pg_attribute*> columns;
  for (AttrNumber attno = 1;; ++attno) {
    HeapTuple row = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(relid), Int16GetDatum(attno));
    if (row == nullptr) return columns;
    columns.push_back(form_of<FormData_pg_attribute>(row));
  }
}

bool has_valid_not_null(Oid relid, AttrNumber attno) {
  HeapTuple row = SearchSysCacheCopyAttNum(relid, attno);
  if (row == nullptr || !form_of<FormData_pg_attribute>(row)->attnotnull) return false;
#if PG_VERSION_NUM >= 180000
  HeapTuple constraint = findNotNullConstraintAttnum(relid, attno);
  if (constraint != nullptr) return form_of<FormData_pg_constraint>(constraint)->convalidated;
#endif
  return true;
}

Node* virtual_column_expression([[maybe_unused]] Oid relid, [[maybe_unused]] AttrNumber attno) {
#if PG_VERSION_NUM >= 180000
  HeapTuple row = SearchSysCacheCopyAttNum(relid, attno);
  if (row == nullptr) return nullptr;
  const auto* column = form_of<FormData_pg_attribute>(row);
  if (column->attgenerated != ATTRIBUTE_GENERATED_VIRTUAL) return nullptr;
  for (HeapTuple stored :
       rows_with(AttrDefaultRelationId, AttrDefaultIndexId, Anum_pg_attrdef_adrelid, relid)) {
    if (form_of<FormData_pg_attrdef>(stored)->adnum != attno) continue;
    Relation catalog = table_open(AttrDefaultRelationId, AccessShareLock);
    bool is_null = false;
    const Datum tree =
        heap_getattr(stored, Anum_pg_attrdef_adbin, RelationGetDescr(catalog), &is_null);
    table_close(catalog, AccessShareLock);
    return applyRelabelType(as_node(stringToNode(TextDatumGetCString(tree))), column->atttypid,
                            column->atttypmod, column->attcollation, COERCE_IMPLICIT_CAST, -1,
                            false);
  }
#endif
  return nullptr;
}

bool is_enforced_equality([[maybe_unused]] const FormData_pg_constraint* constraint) {
#if PG_VERSION_NUM >= 180000
  return constraint->conenforced && !constraint->conperiod;
#else
  return true;
#endif
}

}  // namespace livemv
