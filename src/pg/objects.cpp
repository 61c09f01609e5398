#include "pg/objects.hpp"

#include "pg/errors.hpp"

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
       [&](HeapTuple row, TupleDesc) { visit(*reinterpret_cast<Form_pg_class>(GETSTRUCT(row))); });
}

std::optional<FormData_pg_class> relation_row(Oid relid) {
  HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
  if (row == nullptr) return std::nullopt;
  FormData_pg_class result{};
  memcpy(&result, GETSTRUCT(row), CLASS_TUPLE_SIZE);
  ReleaseSysCache(row);
  return result;
}

const char* qualified_name(Oid relid) {
  const auto row = relation_row(relid);
  if (!row) return psprintf("%u", relid);
  return quote_qualified_identifier(get_namespace_name(row->relnamespace), NameStr(row->relname));
}

void as_role(Oid role, FunctionRef<void()> work) {
  Oid user = InvalidOid;
  int security = 0;
  GetUserIdAndSecContext(&user, &security);
  // After an ERROR, the abort of the transaction or subtransaction restores both.
  SetUserIdAndSecContext(role, security | SECURITY_RESTRICTED_OPERATION);
  work();
  SetUserIdAndSecContext(user, security);
}

bool within_lock_timeout(const char* timeout, FunctionRef<void()> work) {
  ErrorData* error = attempt([&] {
    const int level = NewGUCNestLevel();
    set_config_option("lock_timeout", timeout, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                      false);
    work();
    AtEOXact_GUC(false, level);
  });
  if (error != nullptr && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE) ReThrowError(error);
  return error == nullptr;
}

void with_snapshot(FunctionRef<void()> work) {
  const bool push = !ActiveSnapshotSet();
  if (push) PushActiveSnapshot(GetTransactionSnapshot());
  work();
  if (push) PopActiveSnapshot();
}

Oid define_index(Oid relid, IndexStmt* statement) {
  statement->transformed = true;
  Oid index = InvalidOid;
  with_snapshot([&] {
    index = DefineIndex(relid, statement, InvalidOid, InvalidOid, InvalidOid,
#if PG_VERSION_NUM >= 160000
                        -1,
#endif
                        false, false, false, false, true)
                .objectId;
  });
  CommandCounterIncrement();
  return index;
}

void enable_trigger_always(Oid table, const char* name) {
  Relation relation = table_open(table, ShareRowExclusiveLock);
#if PG_VERSION_NUM >= 160000
  EnableDisableTrigger(relation, name, InvalidOid, TRIGGER_FIRES_ALWAYS, false, false,
                       ShareRowExclusiveLock);
#else
  EnableDisableTrigger(relation, name, TRIGGER_FIRES_ALWAYS, false, ShareRowExclusiveLock);
#endif
  table_close(relation, NoLock);
  CommandCounterIncrement();
}

void drop_object(Oid catalog, Oid object, DropBehavior behavior) {
  const ObjectAddress address{catalog, object, 0};
  with_snapshot([&] {
    performDeletion(&address, behavior, PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY);
  });
  CommandCounterIncrement();
}

const char* safe_search_path() {
  StringInfo path = makeStringInfo();
  for (const Oid schema : each<Oid>(fetch_search_path(false))) {
    if (isAnyTempNamespace(schema)) continue;
    appendStringInfo(path, "%s, ", quote_identifier(get_namespace_name(schema)));
  }
  appendStringInfoString(path, "pg_temp");
  return path->data;
}

}  // namespace livemv
