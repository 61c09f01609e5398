// livemv.feed and feed_position.
#include "capture/feed.hpp"
#include "api/entry.hpp"
#include "api/result.hpp"
#include "catalog/write_guard.hpp"
#include "commands/checks.hpp"
#include "exec/index_scan.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

struct OpenFeed {
  const LiveView& view;
  int64 position;
};

void require_every_row(Oid relid) {
  if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK) {
    aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relid)),
                   get_rel_name(relid));
  }
  if (check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied for the changes of table %s", get_rel_name(relid)),
            errdetail("Row-level security applies to this role."));
  }
}

OpenFeed open_feed(Oid relid) {
  require_materialized_view(relid);
  LockRelationOid(relid, AccessShareLock);
  require_materialized_view(relid);
  require_every_row(relid);
  if (const Oid feed = require_live_view(relid).feed; OidIsValid(feed))
    LockRelationOid(feed, AccessShareLock);
  const LiveView& view = require_live_view(relid);
  const bool is_followed = view.populated && (!view.is_table() || is_write_guarded(relid));
  const std::optional<int64> position =
      is_followed ? feed_position(view, GetActiveSnapshot()) : std::nullopt;
  if (!position) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("the changes of %s are not being kept", view.name),
            errhint(view.options.keep_changes ? "Refresh it, and ask again in a new transaction."
                                              : "Set its option keep_changes."));
  }
  return {view, position.value_or(0)};
}

}  // namespace

LIVEMV_ENTRY(livemv_feed) {
  const Oid relid = get_typ_typrelid(get_fn_expr_argtype(fcinfo->flinfo, 0));
  if (!OidIsValid(relid)) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("the first argument of livemv.feed() must be of a live view's row type"),
            errhint("Write NULL::view_name."));
  }
  const OpenFeed feed = open_feed(relid);
  ResultRows rows(fcinfo);
  const auto add = [&](int64 step, int64 weight, Datum row) { rows.add({step, weight, row}); };
  if (!PG_ARGISNULL(1)) {
    read_feed(feed.view, GetActiveSnapshot(), PG_GETARG_INT64(1), add);
    PG_RETURN_VOID();
  }
  Relation view = table_open(relid, NoLock);
  Scratch scratch;
  drain_scan(table_beginscan(view, GetActiveSnapshot(), 0, nullptr), [&](TupleTableSlot* row) {
    scratch.run([&] { add(feed.position, 1, ExecFetchSlotHeapTupleDatum(row)); });
  });
  table_close(view, NoLock);
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_feed_position) { PG_RETURN_INT64(open_feed(PG_GETARG_OID(0)).position); }

}  // namespace livemv
