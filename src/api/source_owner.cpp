// The functions that a source's owner calls: livemv.trust, untrust and track_source.
#include "analysis/definition/other_extensions.hpp"
#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "capture/source_versions.hpp"
#include "catalog/trust.hpp"
#include "pg/catalogs.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

// The lock keeps the source's name and owner as they are.
void lock_own_source(Oid source, const char* function) {
  PreventCommandIfReadOnly(function);
  if (OidIsValid(owner_of_relation(source))) must_own_relation(source);
  LockRelationOid(source, AccessShareLock);
  require_relation(source);
  must_own_relation(source);
}

void change_trust(FunctionCallInfo fcinfo, bool trusted) {
  const Oid role = DatumGetObjectId(required_argument(fcinfo, 0, "role"));
  const Oid source = DatumGetObjectId(required_argument(fcinfo, 1, "source"));
  if (!SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(role))) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("role with OID %u does not exist", role));
  }
  lock_own_source(source, trusted ? "livemv.trust()" : "livemv.untrust()");
  const char kind = get_rel_relkind(source);
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_MATVIEW &&
      kind != RELKIND_FOREIGN_TABLE) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a table or a materialized view", get_rel_name(source)),
            errhint("Trust is given on the tables that a plain view reads."));
  }
  set_trust(role, source, trusted);
}

Oid function_argument(FunctionCallInfo fcinfo, int position) {
  if (PG_ARGISNULL(position)) return InvalidOid;
  if (get_fn_expr_argtype(fcinfo->flinfo, position) != TEXTOID) {
    const Oid function = PG_GETARG_OID(position);
    if (SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(function))) return function;
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
            errmsg("function with OID %u does not exist", function));
  }
  const char* name = text_to_cstring(PG_GETARG_TEXT_PP(position));
  const bool has_arguments = std::string_view(name).ends_with(')');
  return DatumGetObjectId(
      DirectFunctionCall1(has_arguments ? regprocedurein : regprocin, CStringGetDatum(name)));
}

}  // namespace

LIVEMV_ENTRY(livemv_trust) {
  change_trust(fcinfo, true);
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_untrust) {
  change_trust(fcinfo, false);
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_track_source) {
  const Oid table = DatumGetObjectId(required_argument(fcinfo, 0, "foreign_table"));
  lock_own_source(table, "livemv.track_source()");
  if (const auto row = require_relation(table); !hides_writes(row) && !may_be_chunk(row)) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a foreign table", get_rel_name(table)),
            errdetail("Changes to other sources are captured by triggers."));
  }
  track_source(table, function_argument(fcinfo, 1));
  PG_RETURN_VOID();
}

}  // namespace livemv
