#include "catalog/config_table.hpp"

#include "exec/heap_writer.hpp"
#include "pg/catalogs.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

void scan(Relation table, const ConfigTable::Key& key,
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

struct SourceRow {
  const ConfigTable* table;
  ConfigTable::Row row;
  Oid source;
};

void follow(SourceRow& known) {
  const char* name = get_rel_name(known.source);
  const char* schema =
      name != nullptr ? get_namespace_name(get_rel_namespace(known.source)) : nullptr;
  if (schema != nullptr && strcmp(schema, known.row[0]) == 0 && strcmp(name, known.row[1]) == 0)
    return;
  // The command may have dropped the extension too.
  if (!OidIsValid(known.table->relid())) return;

  known.table->lock();
  if (!known.table->remove(known.row) || schema == nullptr) return;
  known.row[0] = schema;
  known.row[1] = name;
  known.table->insert(known.row);
}

}  // namespace

Oid ConfigTable::relid() const { return own_table(name_); }

std::optional<Vector<ConfigTable::Row>> ConfigTable::read(const Key& key) const {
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

void ConfigTable::insert(const Row& values) const {
  Relation table = table_open(relid(), RowExclusiveLock);
  if (std::cmp_not_equal(values.size(), RelationGetNumberOfAttributes(table))) {
    elog(ERROR, "table livemv.%s has unexpected columns", name_);
  }
  Vector<Datum> datums;
  for (const char* value : values) datums.push_back(CStringGetTextDatum(value));
  bool* nulls = create_array<bool>(values.size());
  HeapTuple row = heap_form_tuple(RelationGetDescr(table), datums.data(), nulls);
  heap_insert(table, row, GetCurrentCommandId(true), HEAP_INSERT_NO_LOGICAL, nullptr);
  HeapWriter(table).index({datums.data(), nulls}, row->t_self, Reindex::all);
  table_close(table, NoLock);
  CommandCounterIncrement();
}

bool ConfigTable::remove(const Key& key) const {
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

void following_sources(FunctionRef<void()> command) {
  Vector<SourceRow> known;
  for (const ConfigTable* table : {&trusted_roles, &tracked_sources}) {
    for (const ConfigTable::Row& row : table->read().value_or(Vector<ConfigTable::Row>())) {
      const Oid source = get_relname_relid(row[1], get_namespace_oid(row[0], true));
      if (OidIsValid(source)) known.push_back({table, row, source});
    }
  }
  command();
  if (known.empty()) return;
  CommandCounterIncrement();
  for (SourceRow& row : known) follow(row);
}

}  // namespace livemv
