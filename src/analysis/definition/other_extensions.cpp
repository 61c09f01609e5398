#include "analysis/definition/other_extensions.hpp"

#include "pg/catalogs.hpp"

namespace livemv {
namespace {

std::optional<bool> last_read_compressed;

bool is_installed(const char* extension) { return OidIsValid(get_extension_oid(extension, true)); }

// Citus puts this trigger on every table that is only a shell for its shards.
bool is_citus_table(const FormData_pg_class& table) {
  bool found = false;
  if (!table.relhastriggers) return found;
  scan_rows<FormData_pg_trigger>(
      TriggerRelationId, TriggerRelidNameIndexId, {{Anum_pg_trigger_tgrelid, table.oid}},
      [&](const FormData_pg_trigger& trigger) {
        if (!trigger.tgisinternal || is_built_in(trigger.tgfoid)) return;
        const char* function = get_func_name(trigger.tgfoid);
        found |= function != nullptr && strcmp(function, "citus_truncate_trigger") == 0;
      });
  return found;
}

// These write their own tables as the server does its catalogs.
bool is_extension_catalog(Oid table) {
  const Oid owner = getExtensionOfObject(RelationRelationId, table);
  return OidIsValid(owner) &&
         std::ranges::any_of(
             std::array{"timescaledb", "citus", "citus_columnar"},
             [&](const char* name) { return get_extension_oid(name, true) == owner; });
}

bool holds_compressed_rows(Oid table) {
  return get_attnum(table, "_ts_meta_count") != InvalidAttrNumber && is_installed("timescaledb");
}

// A setting whose library is not loaded is missing, or is a placeholder.
bool has_value(const char* setting, std::string_view value) {
  const char* present = GetConfigOption(setting, true, false);
  return present != nullptr && present == value &&
         (GetConfigOptionFlags(setting, true) & GUC_CUSTOM_PLACEHOLDER) == 0;
}

bool reads_compressed_rows() {
  return has_value("timescaledb.restoring", "off") &&
         !has_value("timescaledb.enable_columnarscan", "off") &&
         !has_value("timescaledb.enable_transparent_decompression", "off");
}

}  // namespace

bool hides_writes(const FormData_pg_class& relation) {
  if (relation.relkind == RELKIND_FOREIGN_TABLE) return true;
  if (relation.relkind == RELKIND_PARTITIONED_TABLE) return is_citus_table(relation);
  return relation.relkind == RELKIND_RELATION &&
         (!is_heap_method(relation.relam) || is_citus_table(relation) ||
          holds_compressed_rows(relation.oid) || is_extension_catalog(relation.oid));
}

bool may_be_chunk(const FormData_pg_class& relation) {
  return !relation.relispartition && has_superclass(relation.oid) && is_installed("timescaledb");
}

std::optional<Oid> chunk_compressed_into(Oid table) {
  if (!holds_compressed_rows(table)) return std::nullopt;
  const Oid catalog =
      get_relname_relid("compression_settings", get_namespace_oid("_timescaledb_catalog", true));
  const AttrNumber chunk_column = get_attnum(catalog, "relid");
  const AttrNumber table_column = get_attnum(catalog, "compress_relid");
  if (get_atttype(catalog, chunk_column) != REGCLASSOID ||
      get_atttype(catalog, table_column) != REGCLASSOID) {
    return InvalidOid;
  }
  ScanKeyData key;
  ScanKeyInit(&key, table_column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
  Relation settings = table_open(catalog, AccessShareLock);
  SysScanDesc scan = systable_beginscan(settings, InvalidOid, false, SnapshotSelf, 1, &key);
  std::optional<Oid> chunk;
  if (HeapTuple row = systable_getnext(scan)) {
    bool is_null = false;
    chunk = DatumGetObjectId(heap_getattr(row, chunk_column, RelationGetDescr(settings), &is_null));
  }
  systable_endscan(scan);
  table_close(settings, AccessShareLock);
  return chunk;
}

bool skips_compressed_rows() {
  if (!is_installed("timescaledb")) return false;
  const bool reads = reads_compressed_rows();
  if (!last_read_compressed) last_read_compressed = reads;
  return !reads;
}

bool compressed_reads_changed() {
  if (!last_read_compressed || *last_read_compressed == reads_compressed_rows()) return false;
  last_read_compressed.reset();
  return true;
}

bool needs_internal_triggers() { return is_installed("citus"); }

bool changes_capture(std::string_view extension) {
  return extension == "citus" || extension == "timescaledb";
}

bool is_distributed(const Plan* plan) {
  while (plan != nullptr && !IsA(plan, CustomScan)) {
    plan = IsA(plan, SubqueryScan) ? reinterpret_cast<const SubqueryScan*>(plan)->subplan
                                   : plan->lefttree;
  }
  return plan != nullptr &&
         std::string_view(reinterpret_cast<const CustomScan*>(plan)->methods->CustomName)
             .starts_with("Citus ");
}

}  // namespace livemv
