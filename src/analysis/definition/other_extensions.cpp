#include "analysis/definition/other_extensions.hpp"

#include "pg/catalogs.hpp"
#include "pg/nodes.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

std::optional<bool> last_read_compressed;

bool is_installed(const char* extension) { return OidIsValid(get_extension_oid(extension, true)); }

// These write their own tables as the server does its catalogs.
bool is_extension_catalog(Oid table) {
  const Oid owner = getExtensionOfObject(RelationRelationId, table);
  return OidIsValid(owner) &&
         std::ranges::any_of(
             std::array{"timescaledb", "citus", "citus_columnar"},
             [&](const char* name) { return get_extension_oid(name, true) == owner; });
}

Oid timescale_catalog(const char* name) {
  const Oid catalog = get_relname_relid(name, get_namespace_oid("_timescaledb_catalog", true));
  return OidIsValid(catalog) && is_installed("timescaledb") ? catalog : InvalidOid;
}

// From a chunk to the table with its compressed rows, or back. It is none if there is no such pair,
// and invalid if the catalog is not as expected.
std::optional<Oid> look_up_compression(const char* known, Oid relid, const char* wanted) {
  const Oid catalog = timescale_catalog("compression_settings");
  const AttrNumber known_column = get_attnum(catalog, known);
  const AttrNumber wanted_column = get_attnum(catalog, wanted);
  if (get_atttype(catalog, known_column) != REGCLASSOID ||
      get_atttype(catalog, wanted_column) != REGCLASSOID) {
    return InvalidOid;
  }
  ScanKeyData key;
  ScanKeyInit(&key, known_column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
  Relation settings = table_open(catalog, AccessShareLock);
  SysScanDesc scan = systable_beginscan(settings, InvalidOid, false, SnapshotSelf, 1, &key);
  std::optional<Oid> found;
  if (HeapTuple row = systable_getnext(scan)) {
    bool is_null = false;
    found =
        DatumGetObjectId(heap_getattr(row, wanted_column, RelationGetDescr(settings), &is_null));
  }
  systable_endscan(scan);
  table_close(settings, AccessShareLock);
  return found;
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

bool is_citus_preloaded() {
  static const bool is_preloaded = GetConfigOption("citus.version", true, false) != nullptr;
  return is_preloaded;
}

// Citus puts this trigger on every table that is only a shell for its shards.
bool is_citus_table(Oid table) {
  bool found = false;
  const auto row = relation_row(table);
  if (!row || !row->relhastriggers) return found;
  scan_rows<FormData_pg_trigger>(
      TriggerRelationId, TriggerRelidNameIndexId, {{Anum_pg_trigger_tgrelid, table}},
      [&](const FormData_pg_trigger& trigger) {
        if (!trigger.tgisinternal || is_built_in(trigger.tgfoid)) return;
        const char* function = get_func_name(trigger.tgfoid);
        found |= function != nullptr && strcmp(function, "citus_truncate_trigger") == 0;
      });
  return found;
}

bool holds_compressed_rows(Oid table) {
  return get_attnum(table, "_ts_meta_count") != InvalidAttrNumber && is_installed("timescaledb");
}

bool hides_writes(const FormData_pg_class& relation) {
  if (relation.relkind == RELKIND_FOREIGN_TABLE) return true;
  if (relation.relkind == RELKIND_PARTITIONED_TABLE) return is_citus_table(relation.oid);
  return relation.relkind == RELKIND_RELATION &&
         (!is_heap_method(relation.relam) || is_citus_table(relation.oid) ||
          holds_compressed_rows(relation.oid) || is_extension_catalog(relation.oid));
}

bool is_unaccent(Oid function) {
  HeapTuple row = cached_row(PROCOID, function);
  return row != nullptr && form_of<FormData_pg_proc>(row)->prolang == ClanguageId &&
         strcmp(text_column(PROCOID, row, Anum_pg_proc_prosrc), "unaccent_dict") == 0 &&
         std::string_view(text_column(PROCOID, row, Anum_pg_proc_probin)).ends_with("unaccent");
}

bool is_time_bucket(const FuncExpr* call) {
  if (is_built_in(call->funcid) || list_length(call->args) < 2 ||
      exprType(nth<Node>(call->args, 0)) != INTERVALOID ||
      (call->funcresulttype != DATEOID && call->funcresulttype != TIMESTAMPOID &&
       call->funcresulttype != TIMESTAMPTZOID) ||
      getBaseType(exprType(nth<Node>(call->args, 1))) != call->funcresulttype ||
      strcmp(get_func_name(call->funcid), "time_bucket") != 0) {
    return false;
  }
  for (const Node* argument : each<Node>(call->args)) {
    if (IsA(argument, NamedArgExpr)) return false;
  }
  const Oid extension = get_extension_oid("timescaledb", true);
  return OidIsValid(extension) &&
         getExtensionOfObject(ProcedureRelationId, call->funcid) == extension;
}

bool is_hypertable(const FormData_pg_class& table) {
  const Oid catalog = timescale_catalog("hypertable");
  const char* schema = get_namespace_name(table.relnamespace);
  if (!OidIsValid(catalog) || schema == nullptr) return false;
  const AttrNumber schema_column = get_attnum(catalog, "schema_name");
  const AttrNumber name_column = get_attnum(catalog, "table_name");
  if (get_atttype(catalog, schema_column) != NAMEOID ||
      get_atttype(catalog, name_column) != NAMEOID) {
    return false;
  }
  std::array<ScanKeyData, 2> keys{};
  ScanKeyInit(keys.data(), schema_column, BTEqualStrategyNumber, F_NAMEEQ, CStringGetDatum(schema));
  ScanKeyInit(&keys[1], name_column, BTEqualStrategyNumber, F_NAMEEQ, NameGetDatum(&table.relname));
  Relation hypertables = table_open(catalog, AccessShareLock);
  SysScanDesc scan =
      systable_beginscan(hypertables, InvalidOid, false, SnapshotSelf, keys.size(), keys.data());
  const bool found = systable_getnext(scan) != nullptr;
  systable_endscan(scan);
  table_close(hypertables, AccessShareLock);
  return found;
}

std::optional<Oid> key_of_hypertables() {
  const Oid proxy =
      get_relname_relid("cache_inval_hypertable", get_namespace_oid("_timescaledb_cache", true));
  return OidIsValid(proxy) ? std::optional(proxy) : std::nullopt;
}

bool may_be_chunk(const FormData_pg_class& relation) {
  return !relation.relispartition && has_superclass(relation.oid) && is_installed("timescaledb");
}

std::optional<Oid> chunk_compressed_into(Oid table) {
  if (!holds_compressed_rows(table)) return std::nullopt;
  return look_up_compression("compress_relid", table, "relid");
}

bool has_compressed_rows(Oid chunk) {
  return look_up_compression("relid", chunk, "compress_relid").has_value();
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

bool may_affect_compressed_reads(const char* setting) {
  return pg_strncasecmp(setting, "timescaledb.", strlen("timescaledb.")) == 0;
}

bool needs_internal_triggers() { return is_installed("citus"); }

bool changes_capture(std::string_view extension) {
  return extension == "citus" || extension == "timescaledb";
}

bool names_citus_table(const Query* query) {
  return is_citus_preloaded() && any_node(query, [](Node* node, int) {
           const auto* entry = as<RangeTblEntry>(node);
           return entry != nullptr && entry->rtekind == RTE_RELATION &&
                  is_citus_table(entry->relid);
         });
}

void refuse_citus_tables(const Query* query) {
  if (!names_citus_table(query)) return;
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("livemv cannot plan a changed form of a query that names a Citus table"));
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
