// The server queues an AFTER trigger in memory for each row, and fetches the row again to fire it.
// But it first tests the trigger's WHEN condition, while the rows are at hand. So in a statement's
// own copy of a table's triggers, ours gets a condition that captures the change and is false.
//
// Rows from logical replication, and those that any command but COPY sends on to a partition, never
// pass here. They fire the trigger.
#include "capture/inline_capture.hpp"

#include "capture/own_changes.hpp"
#include "catalog/extension.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/reentry.hpp"
#include "catalog/triggers.hpp"
#include "pg/nodes.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

Datum capture_and_decline(ExprState* condition, ExprContext* rows, bool* is_null) {
  auto* table = static_cast<Relation>(condition->evalfunc_private);
  refuse_write_in_definition(table);
  capture_change(table, rows->ecxt_innertuple, rows->ecxt_outertuple);
  *is_null = false;
  return BoolGetDatum(false);
}

bool is_capture(const Trigger& trigger) {
  if (!TRIGGER_FOR_ROW(trigger.tgtype) || !TRIGGER_FOR_AFTER(trigger.tgtype) ||
      trigger.tgdeferrable || trigger.tgqual != nullptr) {
    return false;
  }
  const std::optional<Extension> extension = find_extension();
  return extension && trigger.tgfoid == extension->capture_function;
}

void bypass_queue(ResultRelInfo* target) {
  if (target->ri_TrigDesc == nullptr ||
      target->ri_RelationDesc->rd_rel->relkind != RELKIND_RELATION) {
    return;
  }
  for (int i = 0; i < target->ri_TrigDesc->numtriggers; ++i) {
    Trigger& trigger = target->ri_TrigDesc->triggers[i];
    if (!is_capture(trigger)) continue;
    ExprState* condition = makeNode(ExprState);
    condition->flags = EEO_FLAG_IS_QUAL;
    condition->evalfunc = capture_and_decline;
    condition->evalfunc_private = target->ri_RelationDesc;
    target->ri_TrigWhenExprs[i] = condition;
    // The server needs a WHEN text to be there, but parses it only if the condition has no state.
    trigger.tgqual = pstrdup("");
  }
}

bool is_worth_a_condition(Oid table) {
  const bool is_source = get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE
                             ? OidIsValid(first_live_view_reading(table))
                             : capture_of(table) == Capture::sound;
  return is_source && !is_kept_elsewhere(table);
}

bool may_call_condition(const Extension& extension) {
  return version_mismatch() == nullptr &&
         DatumGetBool(DirectFunctionCall2(has_schema_privilege_id,
                                          ObjectIdGetDatum(extension.schema),
                                          CStringGetTextDatum("USAGE"))) &&
         may_execute(extension_function("capture_copy"));
}

}  // namespace

PlannedStmt* with_inline_capture(PlannedStmt* copy_command) {
  const auto* given = castNode(CopyStmt, copy_command->utilityStmt);
  const std::optional<Extension> extension = given->is_from ? find_extension() : std::nullopt;
  const Oid table = extension ? RangeVarGetRelid(given->relation, NoLock, true) : InvalidOid;
  if (!extension || !OidIsValid(table) || given->whereClause != nullptr ||
      !is_worth_a_condition(table) || !may_call_condition(*extension))
    return copy_command;
  PlannedStmt* changed = copy(copy_command);
  List* name = list_make2(makeString(get_namespace_name(extension->schema)),
                          makeString(pstrdup("capture_copy")));
  castNode(CopyStmt, changed->utilityStmt)->whereClause =
      as_node(makeFuncCall(name, NIL, COERCE_EXPLICIT_CALL, -1));
  return changed;
}

void capture_copy_inline(int& routed) {
  const ErrorContextCallback* running = error_context_stack;
  if (running == nullptr || running->callback != CopyFromErrorCallback) return;
  const ExprState* condition = static_cast<CopyFromState>(running->arg)->qualexpr;
  if (condition == nullptr || condition->parent == nullptr) return;
  const EState* state = condition->parent->state;
  const InContext scope(state->es_query_cxt);
  if (routed < 0) bypass_queue(nth<ResultRelInfo>(state->es_opened_result_relations, 0));
  const List* partitions = state->es_tuple_routing_result_relations;
  for (routed = std::max(routed, 0); routed < list_length(partitions); ++routed)
    bypass_queue(nth<ResultRelInfo>(partitions, routed));
}

void capture_inline(const QueryDesc* query) {
  const InContext scope(query->estate->es_query_cxt);
  for (ResultRelInfo* target : each<ResultRelInfo>(query->estate->es_opened_result_relations)) {
    bypass_queue(target);
  }
}

}  // namespace livemv
