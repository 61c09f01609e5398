#include "catalog/extension.hpp"

#include "pg/catalogs.hpp"
#include "pg/objects.hpp"
#include "pg/watch.hpp"

namespace livemv {
namespace {

constexpr const char* extension_name = "livemv";
constexpr const char* store_name = "livemv_store";

std::optional<Extension> cached;
Stamp cached_at = 0;

// Only a member counts: the schema may be older than the extension, and belong to anybody.
Oid member_function(Oid extension, Oid schema, const char* name) {
  Oid found = InvalidOid;
  CatCList* functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
  for (int i = 0; i < functions->n_members; ++i) {
    const auto* function = form_of<FormData_pg_proc>(&functions->members[i]->tuple);
    if (function->pronamespace == schema &&
        getExtensionOfObject(ProcedureRelationId, function->oid) == extension) {
      found = function->oid;
    }
  }
  ReleaseSysCacheList(functions);
  return found;
}

std::optional<Extension> read_extension() {
  const Oid extension = get_extension_oid(extension_name, true);
  if (!OidIsValid(extension)) return std::nullopt;
  const Oid schema = get_namespace_oid(extension_name, true);
  const Extension found{schema,
                        get_namespace_oid(store_name, true),
                        member_function(extension, schema, "options"),
                        member_function(extension, schema, "capture"),
                        member_function(extension, schema, "refuse_write"),
                        own_table("log")};
  if (!OidIsValid(found.store) || !OidIsValid(found.options_function)) return std::nullopt;
  return found;
}

}  // namespace

std::optional<Extension> find_extension() {
  if (cached_at != 0 && !changed_since(cached_at, any_code)) return cached;
  const Stamp before = current_stamp();
  cached = read_extension();
  cached_at = before;
  return cached;
}

Oid extension_function(const char* name) {
  const auto extension = find_extension();
  const Oid function =
      extension ? member_function(get_extension_oid(extension_name, false), extension->schema, name)
                : InvalidOid;
  if (!OidIsValid(function)) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
            errmsg("function livemv.%s does not exist", name),
            errhint("Run CREATE EXTENSION livemv, or ALTER EXTENSION livemv UPDATE."));
  }
  return function;
}

bool is_log(Oid relid) {
  const auto extension = find_extension();
  return extension && OidIsValid(relid) && relid == extension->log;
}

bool is_trigger_function(Oid function) {
  const auto extension = find_extension();
  return extension &&
         (function == extension->capture_function || function == extension->guard_function);
}

const char* version_mismatch() {
  const char* installed = LIVEMV_VERSION;
  scan_catalog(ExtensionRelationId, ExtensionOidIndexId,
               {{Anum_pg_extension_oid, get_extension_oid(extension_name, true)}},
               [&](HeapTuple row, TupleDesc columns) {
                 bool missing = false;
                 installed = TextDatumGetCString(
                     heap_getattr(row, Anum_pg_extension_extversion, columns, &missing));
               });
  if (strcmp(installed, LIVEMV_VERSION) == 0) return nullptr;
  return psprintf("the livemv library is version %s, but the extension is version %s",
                  LIVEMV_VERSION, installed);
}

}  // namespace livemv
