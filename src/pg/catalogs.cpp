#include "pg/catalogs.hpp"

namespace livemv {
namespace {

void scan(Oid catalog, Oid index, std::span<ScanKeyData> keys,
          FunctionRef<void(HeapTuple, TupleDesc)> visit, bool first_only = false) {
  Relation relation = table_open(catalog, AccessShareLock);
  SysScanDesc rows = systable_beginscan(relation, index, true, nullptr,
                                        static_cast<int>(keys.size()), keys.data());
  while (HeapTuple row = systable_getnext(rows)) {
    visit(row, RelationGetDescr(relation));
    if (first_only) break;
  }
  systable_endscan(rows);
  table_close(relation, AccessShareLock);
}

void scan_equal(Oid catalog, Oid index, std::initializer_list<CatalogKey> keys,
                FunctionRef<void(HeapTuple, TupleDesc)> visit, bool first_only) {
  std::array<ScanKeyData, 3> scan_keys{};
  size_t count = 0;
  for (const CatalogKey& key : keys) {
    ScanKeyInit(&scan_keys[count++], key.column, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(key.value));
  }
  scan(catalog, index, {scan_keys.data(), count}, visit, first_only);
}

}  // namespace

void scan_catalog(Oid catalog, Oid index, std::initializer_list<CatalogKey> keys,
                  FunctionRef<void(HeapTuple, TupleDesc)> visit) {
  scan_equal(catalog, index, keys, visit, false);
}

void edit_rows(Oid catalog, Oid index, std::initializer_list<CatalogKey> keys,
               FunctionRef<bool(void* row)> edit) {
  Vector<HeapTuple> rows;
  scan_catalog(catalog, index, keys,
               [&](HeapTuple row, TupleDesc) { rows.push_back(heap_copytuple(row)); });
  Relation relation = table_open(catalog, RowExclusiveLock);
  for (HeapTuple row : rows) CatalogTupleDelete(relation, &row->t_self);
  for (HeapTuple row : rows) {
    if (edit(GETSTRUCT(row))) CatalogTupleInsert(relation, row);
  }
  table_close(relation, RowExclusiveLock);
}

bool has_row(Oid catalog, Oid index, std::initializer_list<CatalogKey> keys) {
  bool found = false;
  const auto note = [&](HeapTuple, TupleDesc) { found = true; };
  scan_equal(catalog, index, keys, note, true);
  return found;
}

void scan_user_objects(Oid catalog, Oid index, FunctionRef<void(HeapTuple, TupleDesc)> visit) {
  ScanKeyData key;
  ScanKeyInit(&key, 1, BTGreaterEqualStrategyNumber, F_OIDGE,
              ObjectIdGetDatum(FirstNormalObjectId));
  scan(catalog, index, {&key, 1}, visit);
}

void scan_relations_named(const char* prefix, FunctionRef<void(const FormData_pg_class&)> visit) {
  NameData low;
  namestrcpy(&low, prefix);
  NameData high = low;
  ++NameStr(high)[strlen(NameStr(high)) - 1];

  std::array<ScanKeyData, 2> keys{};
  ScanKeyInit(keys.data(), Anum_pg_class_relname, BTGreaterEqualStrategyNumber, F_NAMEGE,
              NameGetDatum(&low));
  ScanKeyInit(&keys[1], Anum_pg_class_relname, BTLessStrategyNumber, F_NAMELT, NameGetDatum(&high));
  scan(RelationRelationId, ClassNameNspIndexId, keys,
       [&](HeapTuple row, TupleDesc) { visit(*form_of<FormData_pg_class>(row)); });
}

std::optional<FormData_pg_class> relation_row(Oid relid) {
  HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
  if (row == nullptr) return std::nullopt;
  FormData_pg_class result{};
  memcpy(&result, GETSTRUCT(row), CLASS_TUPLE_SIZE);
  ReleaseSysCache(row);
  return result;
}

FormData_pg_class require_relation(Oid relid) {
  const auto row = relation_row(relid);
  if (row) return *row;
  ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
          errmsg("relation with OID %u does not exist", relid));
  pg_unreachable();
}

const char* qualified_name(Oid relid) {
  const auto row = relation_row(relid);
  if (!row) return psprintf("%u", relid);
  return quote_qualified_identifier(get_namespace_name(row->relnamespace), NameStr(row->relname));
}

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
  Vector<HeapTuple> rows;
  scan_catalog(catalog, index, {{column, key}}, [&](HeapTuple row, TupleDesc columns) {
    rows.push_back(HeapTupleHasExternal(row) ? toast_flatten_tuple(row, columns)
                                             : heap_copytuple(row));
  });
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

Node* column_default(Oid relid, AttrNumber attno) {
  Node* expr = nullptr;
  scan_catalog(AttrDefaultRelationId, AttrDefaultIndexId, {{Anum_pg_attrdef_adrelid, relid}},
               [&](HeapTuple row, TupleDesc columns) {
                 if (form_of<FormData_pg_attrdef>(row)->adnum != attno) return;
                 bool is_null = false;
                 const Datum stored = heap_getattr(row, Anum_pg_attrdef_adbin, columns, &is_null);
                 expr = as_node(stringToNode(TextDatumGetCString(stored)));
               });
  return expr;
}

Node* virtual_column_expression([[maybe_unused]] Oid relid, [[maybe_unused]] AttrNumber attno) {
#if PG_VERSION_NUM >= 180000
  HeapTuple row = SearchSysCacheCopyAttNum(relid, attno);
  if (row == nullptr) return nullptr;
  const auto* column = form_of<FormData_pg_attribute>(row);
  if (column->attgenerated != ATTRIBUTE_GENERATED_VIRTUAL) return nullptr;
  if (Node* expr = column_default(relid, attno)) {
    return applyRelabelType(expr, column->atttypid, column->atttypmod, column->attcollation,
                            COERCE_IMPLICIT_CAST, -1, false);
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

bool is_heap_method(Oid method) {
  if (method == HEAP_TABLE_AM_OID) return true;
  HeapTuple row = cached_row(AMOID, method);
  return row != nullptr && form_of<FormData_pg_am>(row)->amhandler == F_HEAP_TABLEAM_HANDLER;
}

Oid own_table(const char* name) {
  const Oid schema = get_namespace_oid("livemv", true);
  const Oid relid = OidIsValid(schema) ? get_relname_relid(name, schema) : InvalidOid;
  const Oid extension = OidIsValid(relid) ? get_extension_oid("livemv", true) : InvalidOid;
  const bool is_member =
      OidIsValid(extension) && getExtensionOfObject(RelationRelationId, relid) == extension;
  return is_member ? relid : InvalidOid;
}

}  // namespace livemv
