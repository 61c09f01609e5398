#include "rewrite/table_copy.hpp"

#include "capture/freshness.hpp"
#include "catalog/settings.hpp"
#include "pg/scoped.hpp"
#include "rewrite/fence.hpp"

namespace livemv {
namespace {

enum class Copying { nothing, right_rows, stored_rows };

Copying copying = Copying::nothing;

bool may_read(Oid table) {
  return pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

// COPY cannot take back the rows that it has sent, so a query that is in doubt is tried first.
bool has_no_right_rows(const LiveView& table) {
  Snapshot snapshot = GetActiveSnapshot();
  if (on_stale_for_reader(table) == OnStale::serve || !may_read(table.relid)) return false;
  LockRelationOid(table.relid, AccessShareLock);
  if (freshness(table, snapshot).standing == Standing::fresh) return false;
  if (table.problem == nullptr && !backlog(table, snapshot).failed_at) return false;
  return attempt([&] {
           Tuplestorestate* rows = tuplestore_begin_heap(false, false, work_mem);
           compute_definition(table, snapshot, NIL, rows);
           tuplestore_end(rows);
         }) != nullptr;
}

}  // namespace

void copying_table(const CopyStmt& statement, FunctionRef<void()> command) {
  if (statement.is_from || statement.relation == nullptr) return command();
  const LiveView* table = find_live_view(RangeVarGetRelid(statement.relation, NoLock, true));
  if (table == nullptr || !table->is_table()) return command();
  with_value(copying, Copying::right_rows, [&] {
    if (has_no_right_rows(*table)) {
      copying = Copying::stored_rows;
      ereport(WARNING, errmsg("copying the stale rows of maintained table %s", table->name),
              errdetail("Its query cannot be computed."));
    }
    command();
  });
}

OnStale on_stale_for_reader(const LiveView& view) {
  if (copying == Copying::stored_rows) return OnStale::serve;
  const OnStale chosen = settings::on_stale().value_or(view.on_stale());
  return copying == Copying::right_rows && chosen == OnStale::error ? OnStale::compute : chosen;
}

}  // namespace livemv
