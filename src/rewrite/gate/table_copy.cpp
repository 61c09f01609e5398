#include "rewrite/gate/table_copy.hpp"

#include "capture/freshness.hpp"
#include "catalog/settings.hpp"
#include "pg/catalogs.hpp"
#include "pg/code_guard.hpp"
#include "pg/scoped.hpp"
#include "rewrite/gate/definition_read.hpp"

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
  const auto compute = [&] { compute_definition(table, snapshot, NIL, nullptr); };
  ErrorData* error = attempt([&] { without_others_code(compute); });
  const int category = error != nullptr ? ERRCODE_TO_CATEGORY(error->sqlerrcode) : 0;
  // These errors may be temporary, so they are no reason to copy stale rows.
  if (category == ERRCODE_INSUFFICIENT_RESOURCES || category == ERRCODE_TRANSACTION_ROLLBACK ||
      (error != nullptr && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)) {
    ReThrowError(error);
  }
  return error != nullptr;
}

List* copied_columns(Oid relid) {
  List* names = NIL;
  for (const FormData_pg_attribute* column : columns_of_relation(relid)) {
    if (column->attisdropped || column->attgenerated != '\0') continue;
    names = lappend(names, makeString(pstrdup(NameStr(column->attname))));
  }
  return names;
}

// COPY view TO reads the heap without a plan, so for a live view it is turned into COPY (SELECT
// ...) TO.
PlannedStmt* copy_through_gate(PlannedStmt* plan) {
  const auto* command = reinterpret_cast<const CopyStmt*>(plan->utilityStmt);
  if (command->is_from || command->relation == nullptr) return plan;
  const Oid relid = RangeVarGetRelid(command->relation, NoLock, true);
  const LiveView* view = find_live_view(relid);
  if (view == nullptr || !(view->is_table() || (copies_materialized_views && view->populated)))
    return plan;

  PlannedStmt* changed = copy(plan);
  auto* statement = reinterpret_cast<CopyStmt*>(changed->utilityStmt);
  SelectStmt* select = makeNode(SelectStmt);
  const List* columns = statement->attlist != NIL ? statement->attlist : copied_columns(relid);
  for (Node* column : each<Node>(columns)) {
    ColumnRef* reference = makeNode(ColumnRef);
    reference->fields = list_of(column);
    reference->location = -1;
    ResTarget* output = makeNode(ResTarget);
    output->val = as_node(reference);
    output->location = -1;
    select->targetList = lappend(select->targetList, output);
  }
  select->fromClause = list_of(statement->relation);
  statement->query = as_node(select);
  statement->relation = nullptr;
  statement->attlist = NIL;
  return changed;
}

}  // namespace

void run_copy(PlannedStmt* plan, NextUtility next) {
  const auto& statement = *castNode(CopyStmt, plan->utilityStmt);
  const auto command = [&] { next(copy_through_gate(plan)); };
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
  if (view.can.is_sharded || view.is_copy) return OnStale::compute;
  if (copying == Copying::stored_rows) return OnStale::serve;
  const OnStale chosen = settings::on_stale().value_or(view.on_stale());
  return copying == Copying::right_rows && chosen == OnStale::error ? OnStale::compute : chosen;
}

}  // namespace livemv
