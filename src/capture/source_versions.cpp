#include "capture/source_versions.hpp"

#include "catalog/config_table.hpp"
#include "pg/catalogs.hpp"
#include "pg/errors.hpp"
#include "pg/locks.hpp"
#include "pg/nodes.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

enum Column : uint8 {
  source_schema,
  source_name,
  function_schema,
  function_name,
  function_argument,
  function_owner,
  run_as,
  path
};

const char* schema_of(Oid table) { return get_namespace_name(get_rel_namespace(table)); }

const char* owner_of_function(Oid function) {
  HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (!HeapTupleIsValid(tuple)) elog(ERROR, "cache lookup failed for function %u", function);
  const Oid owner = form_of<FormData_pg_proc>(tuple)->proowner;
  ReleaseSysCache(tuple);
  return GetUserNameFromId(owner, false);
}

const char* call_version_function(const ConfigTable::Row& row, Oid table) {
  const int count = row[function_argument][0] != '\0' ? 1 : 0;
  const Oid argument_type = REGCLASSOID;
  List* name =
      list_of(makeString(pstrdup(row[function_schema])), makeString(pstrdup(row[function_name])));
  const Oid function = LookupFuncName(name, count, &argument_type, false);
  // If the owner differs, somebody else's function has taken the name, and must not be called.
  if (strcmp(owner_of_function(function), row[function_owner]) != 0) return nullptr;

  List* arguments = count == 0 ? NIL
                               : list_of(makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid),
                                                   ObjectIdGetDatum(table), false, true));
  const Oid type = get_func_rettype(function);
  FuncExpr* call =
      makeFuncExpr(function, type, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
  ExprContext* context = CreateStandaloneExprContext();
  bool is_null = false;
  const Datum value = ExecEvalExpr(ExecInitExpr(as_expr(call), nullptr), context, &is_null);

  Oid output = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(type, &output, &is_varlena);
  const char* version = is_null ? nullptr : OidOutputFunctionCall(output, value);
  FreeExprContext(context, true);
  return version;
}

// Runs in a subtransaction, whose rollback restores the role and the settings.
const char* version_of(Oid table) {
  const auto rows = tracked_sources.read({schema_of(table), get_rel_name(table)});
  if (!rows || rows->empty()) return nullptr;
  const ConfigTable::Row& row = rows->front();
  const Oid role = get_role_oid(row[run_as], false);
  if (!acts_as_owner(role, table)) return nullptr;

  // Every connection must spell a version the same way. A parallel worker would wait for locks.
  const std::initializer_list<SettingValue> settings{
      {"search_path", row[path]},    {"max_parallel_workers_per_gather", "0"},
      {"TimeZone", "UTC"},           {"DateStyle", "ISO"},
      {"IntervalStyle", "postgres"}, {"extra_float_digits", "1"},
      {"bytea_output", "hex"}};
  const char* version = nullptr;
  PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
  as_role(role, [&] {
    with_settings(settings, [&] {
      with_lock_timeout(1, [&] { version = call_version_function(row, table); });
    });
  });
  PopActiveSnapshot();
  return version;
}

// Whether this transaction has written the table. Such a write may not change the version until it
// commits.
bool was_written(Oid table) {
  Relation relation = RelationIdGetRelation(table);
  if (relation == nullptr) return false;
  const bool written = CheckRelationLockedByMe(relation, RowExclusiveLock, false);
  RelationClose(relation);
  return written;
}

// Hashes a foreign table's options and server. If either changes, the table may show other rows
// under the same version.
uint32 hash_location(Oid table) {
  if (get_rel_relkind(table) != RELKIND_FOREIGN_TABLE) return 0;
  const auto hash_row = [](HeapTuple row) {
    return hash_bytes(reinterpret_cast<const unsigned char*>(GETSTRUCT(row)),
                      static_cast<int>(row->t_len - row->t_data->t_hoff));
  };
  HeapTuple row = required_row(FOREIGNTABLEREL, table);
  const Oid server = form_of<FormData_pg_foreign_table>(row)->ftserver;
  return hash_combine(hash_row(row), hash_row(required_row(FOREIGNSERVEROID, server)));
}

void check_version_function(Oid function) {
  Oid* arguments = nullptr;
  int count = 0;
  const Oid result = get_func_signature(function, &arguments, &count);
  if (get_func_prokind(function) != PROKIND_FUNCTION || get_func_retset(function) ||
      get_typtype(result) == TYPTYPE_PSEUDO || count > 1 ||
      (count == 1 && arguments[0] != REGCLASSOID)) {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
        errmsg("%s cannot be a version function", format_procedure(function)),
        errdetail("A version function takes no argument or a regclass, and returns one value."));
  }
  if (!may_execute(function)) {
    aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(function));
  }
}

}  // namespace

std::optional<const char*> source_versions(const LiveView& view) {
  const Set<Oid>& tables = view.definition->unseen;
  if (tables.empty()) return "";
  if (IsInParallelMode()) return std::nullopt;

  StringInfo versions = makeStringInfo();
  bool known = true;
  const ErrorData* error = attempt([&] {
    for (const Oid table : tables) {
      const char* version = was_written(table) ? nullptr : version_of(table);
      known = version != nullptr;
      if (!known) return;
      appendStringInfo(versions, "%x:%zu:%s", hash_location(table), strlen(version), version);
    }
  });
  if (error != nullptr || !known) return std::nullopt;
  return versions->data;
}

void track_source(Oid table, Oid function) {
  if (OidIsValid(function)) check_version_function(function);
  tracked_sources.lock();
  tracked_sources.remove({schema_of(table), get_rel_name(table)});
  if (!OidIsValid(function)) return;
  tracked_sources.insert(
      {schema_of(table), get_rel_name(table), get_namespace_name(get_func_namespace(function)),
       get_func_name(function), get_func_nargs(function) > 0 ? "regclass" : "",
       owner_of_function(function), GetUserNameFromId(GetUserId(), false), safe_search_path()});
}

}  // namespace livemv
