#include "catalog/config_table.hpp"

#include "pg/function_ref.hpp"

namespace livemv {
namespace {

void scan(Relation table, ConfigTable::Key key,
          FunctionRef<void(HeapTuple, const ConfigTable::Row&)> visit) {
  SysScanDesc rows = systable_beginscan(table, InvalidOid, false, nullptr, 0, nullptr);
  while (HeapTuple tuple = systable_getnext(rows)) {
    CHECK_FOR_INTERRUPTS();
    ConfigTable::Row row;
    for (int attno = 1; attno <= RelationGetNumberOfAttributes(table); ++attno) {
      bool is_null = false;
      const Datum value = heap_getattr(tuple, attno, RelationGetDescr(table), &is_null);
      row.push_back(is_null ? "" : TextDatumGetCString(value));
    }
    const auto same = [](const char* a, const char* b) { return strcmp(a, b) == 0; };
    if (std::equal(key.begin(), key.end(), row.begin(), same)) visit(tuple, row);
  }
  systable_endscan(rows);
}

}  // namespace

Oid ConfigTable::relid() const {
  const Oid schema = get_namespace_oid("livemv", true);
  const Oid relid = OidIsValid(schema) ? get_relname_relid(name_, schema) : InvalidOid;
  if (!OidIsValid(relid)) return InvalidOid;

  // Where the extension is not installed, anybody may have made a table of this name.
  const Oid extension = get_extension_oid("livemv", true);
  const bool ours =
      OidIsValid(extension) && getExtensionOfObject(RelationRelationId, relid) == extension;
  return ours ? relid : InvalidOid;
}

std::optional<Vector<ConfigTable::Row>> ConfigTable::read(Key key) const {
  const Oid id = relid();
  if (!OidIsValid(id) || !ConditionalLockRelationOid(id, AccessShareLock)) return std::nullopt;
  std::optional<Vector<Row>> rows;
  if (Relation table = try_table_open(id, NoLock)) {
    rows.emplace();
    scan(table, key, [&](HeapTuple, const Row& row) { rows->push_back(row); });
    table_close(table, NoLock);
  }
  UnlockRelationOid(id, AccessShareLock);
  return rows;
}

void ConfigTable::lock() const { LockRelationOid(relid(), ShareRowExclusiveLock); }

void ConfigTable::insert(Key values) const {
  Relation table = table_open(relid(), RowExclusiveLock);
  if (std::cmp_not_equal(values.size(), RelationGetNumberOfAttributes(table))) {
    elog(ERROR, "table livemv.%s has unexpected columns", name_);
  }
  Vector<Datum> datums;
  for (const char* value : values) datums.push_back(CStringGetTextDatum(value));
  bool* nulls = create_array<bool>(values.size());
  CatalogTupleInsert(table, heap_form_tuple(RelationGetDescr(table), datums.data(), nulls));
  table_close(table, NoLock);
  CommandCounterIncrement();
}

bool ConfigTable::remove(Key key) const {
  Relation table = table_open(relid(), RowExclusiveLock);
  bool found = false;
  scan(table, key, [&](HeapTuple tuple, const Row&) {
    CatalogTupleDelete(table, &tuple->t_self);
    found = true;
  });
  table_close(table, NoLock);
  if (found) CommandCounterIncrement();
  return found;
}

}  // namespace livemv
