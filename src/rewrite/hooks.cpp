#include "rewrite/hooks.hpp"

#include "catalog/config_table.hpp"
#include "pg/catalogs.hpp"
#include "pg/code_guard.hpp"
#include "pg/planner.hpp"
#include "pg/scoped.hpp"
#include "pg/utility_hook.hpp"
#include "rewrite/conditions.hpp"
#include "rewrite/gate.hpp"
#include "rewrite/locked_tables.hpp"
#include "rewrite/planning.hpp"
#include "rewrite/table_copy.hpp"

namespace livemv {
namespace {

ExecutorStart_hook_type next_start = standard_ExecutorStart;

PlannedStmt* on_plan(Query* query, const char* text, int cursor_options, ParamListInfo parameters) {
  const bool is_verbatim = take_verbatim_mark(cursor_options);
  const PlanRequest request{text, cursor_options, parameters};
  Query* key_check = is_verbatim ? nullptr : copy_if_key_check(query);
  PlannedStmt* plan = nullptr;
  const auto make_plan = [&] {
    plan = is_verbatim ? plan_without_routes(query, request) : plan_statement(query, request);
  };
  is_verbatim || has_borrowed_rights() ? guard_planning(query, make_plan) : make_plan();
  if (key_check != nullptr) keep_key_check(plan, key_check);
  return plan;
}

void on_start(QueryDesc* query, int flags) {
  fold_locked_tables(query, flags);
  if (query->plannedstmt->subplans == NIL) {
    next_start(query, flags);
  } else {
    start_through_gate(query, flags, next_start);
  }
}

List* copied_columns(Oid relid) {
  List* names = NIL;
  for (const FormData_pg_attribute* column : columns_of_relation(relid)) {
    if (column->attisdropped || column->attgenerated != '\0') continue;
    names = lappend(names, makeString(pstrdup(NameStr(column->attname))));
  }
  return names;
}

// COPY view TO reads the heap without a plan, so a live view's becomes COPY (SELECT ...) TO.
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

// ALTER TABLE validates a foreign key by a query, while the catalog already calls the key valid.
void without_matching(FunctionRef<void()> command) {
  with_value(exact_commands, exact_commands + 1, command);
}

void on_utility(PlannedStmt* plan, NextUtility next, QueryCompletion* /*completion*/) {
  const auto command = [&] { next(plan); };
  switch (nodeTag(plan->utilityStmt)) {
    case T_AlterTableStmt:
      without_matching(command);
      break;
    case T_ExplainStmt:  // which runs what it explains outside a restricted operation
      view_creation_in(plan->utilityStmt) != nullptr ? without_matching(command) : command();
      break;
    case T_RenameStmt:
    case T_AlterObjectSchemaStmt:
    case T_DropStmt:
    case T_DropOwnedStmt:
      following_sources(command);
      break;
    case T_CopyStmt:
      copying_table(*castNode(CopyStmt, plan->utilityStmt), [&] { next(copy_through_gate(plan)); });
      break;
    default:
      command();
  }
}

template <class Hook>
void chain(Hook& hook, Hook& next, Hook ours) {
  if (hook != nullptr) next = hook;
  hook = ours;
}

}  // namespace

void install_rewrite() {
  register_routes();
  chain(planner_hook, next_planner, on_plan);
  chain(ExecutorStart_hook, next_start, on_start);
  install_utility_hook<on_utility>();
}

}  // namespace livemv
