#include "api/arguments.hpp"

#include "api/guard.hpp"
#include "api/lock_order.hpp"
#include "catalog/reentry.hpp"
#include "pg/nodes.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

void check_view(Oid relid, FunctionRef<void()> check_rights) {
  require_materialized_view(relid);
  check_rights();
  refuse_if_ours(relid, "use");
}

void lock_checked(Oid relid, LOCKMODE mode, FunctionRef<void()> check_rights) {
  check_view(relid, check_rights);
  lock_view(relid, mode);
  check_view(relid, check_rights);
}

}  // namespace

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
  return changes;
}

void require_materialized_view(Oid relid) {
  const FormData_pg_class row = require_relation(relid);
  if (row.relkind != RELKIND_MATVIEW && find_live_view(relid) == nullptr) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a materialized view", NameStr(row.relname)),
            errhint("A live view starts with CREATE MATERIALIZED VIEW."));
  }
}

void require_own_view(Oid relid) {
  check_view(relid, [&] { must_own_relation(relid); });
}

void lock_own_view(Oid relid, LOCKMODE mode) {
  lock_checked(relid, mode, [&] { must_own_relation(relid); });
}

void lock_readable_view(Oid relid) {
  lock_checked(relid, AccessShareLock, [&] {
    if (acts_as_owner(GetUserId(), relid)) return;
    aclcheck_error(pg_class_aclcheck(relid, GetUserId(), ACL_SELECT),
                   get_relkind_objtype(get_rel_relkind(relid)), get_rel_name(relid));
  });
}

const LiveView& require_live_view(Oid relid) {
  const LiveView* view = find_live_view(relid);
  if (view == nullptr) {
    require_materialized_view(relid);
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("materialized view \"%s\" is not live", get_rel_name(relid)),
            errhint("Call livemv.enable() on it first."));
  }
  return *view;
}

void require_writable(const char* function) {
  PreventCommandIfReadOnly(function);
  PreventCommandDuringRecovery(function);
  PreventCommandIfParallelMode(function);
  refuse_call_in_definition(function);
}

}  // namespace livemv
