#include "api/arguments.hpp"

#include "pg/nodes.hpp"
#include "pg/objects.hpp"

namespace livemv {

Datum required_argument(FunctionCallInfo fcinfo, int argument, const char* name) {
  if (PG_ARGISNULL(argument)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be null", name));
  }
  return PG_GETARG_DATUM(argument);
}

Oid view_argument(FunctionCallInfo fcinfo) {
  return DatumGetObjectId(required_argument(fcinfo, 0, "view"));
}

Oid relation_if_any(FunctionCallInfo fcinfo) {
  if (get_fn_expr_argtype(fcinfo->flinfo, 0) == REGCLASSOID) return PG_GETARG_OID(0);
  List* parts = NIL;
  if (!SplitIdentifierString(text_to_cstring(PG_GETARG_TEXT_PP(0)), '.', &parts)) return InvalidOid;
  if (list_length(parts) == 3 &&
      strcmp(nth<char>(parts, 0), get_database_name(MyDatabaseId)) == 0) {
    parts = list_delete_first(parts);
  }
  if (parts == NIL || list_length(parts) > 2) return InvalidOid;
  char* schema = list_length(parts) == 2 ? nth<char>(parts, 0) : nullptr;
  return RangeVarGetRelid(makeRangeVar(schema, static_cast<char*>(llast(parts)), -1), NoLock, true);
}

const TriggerData* trigger_call(FunctionCallInfo fcinfo) {
  return CALLED_AS_TRIGGER(fcinfo) ? reinterpret_cast<TriggerData*>(fcinfo->context) : nullptr;
}

void require_own_transaction(FunctionCallInfo fcinfo, const char* name) {
  const auto* call = as<CallContext>(fcinfo->context);
  if (call != nullptr && !call->atomic && !IsSubTransaction()) return;
  ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
          errmsg("livemv.%s_concurrently() cannot run inside a transaction block", name),
          errhint("Call it on its own, or use livemv.%s().", name));
}

Vector<OptionChange> option_arguments(FunctionCallInfo fcinfo, int first) {
  Vector<OptionChange> changes;
  const auto add_text = [&](int argument, const char* name) {
    if (PG_ARGISNULL(argument)) return;
    changes.push_back({name, TextDatumGetCString(PG_GETARG_DATUM(argument))});
  };
  const auto add_interval = [&](int argument, const char* name) {
    if (!PG_ARGISNULL(argument)) changes.push_back({name, PG_GETARG_INTERVAL_P(argument)});
  };
  add_text(first, "maintenance");
  if (!PG_ARGISNULL(first + 1))
    changes.push_back({"rewrite", PG_GETARG_BOOL(first + 1) ? "true" : "false"});
  add_text(first + 2, "on_stale");
  add_interval(first + 3, "max_staleness");
  add_interval(first + 4, "refresh_every");
  add_interval(first + 5, "fold_timeout");
  // The functions of release 0.1 stay until the extension is updated.
  if (first + 6 < PG_NARGS()) add_interval(first + 6, "keep_changes");
  return changes;
}

}  // namespace livemv
