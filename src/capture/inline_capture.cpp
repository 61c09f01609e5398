// The server queues an AFTER trigger in memory for each row, and fetches the row again to fire it.
// But it first tests the trigger's WHEN condition, while the rows are at hand. So in a statement's
// own copy of a table's triggers, ours gets a condition that captures the change and is false.
//
// A partition gets its copy of the triggers with the first row that is routed to it. So COPY and
// INSERT look for new partitions before each row. That first row fires the trigger, as do rows from
// logical replication and those that an UPDATE or MERGE routes.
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

// `seen` counts the partitions that earlier calls have done.
void bypass_queue_of_partitions(const EState* state, int& seen) {
  const List* partitions = state->es_tuple_routing_result_relations;
  const InContext scope(state->es_query_cxt);
  for (; seen < list_length(partitions); ++seen) bypass_queue(nth<ResultRelInfo>(partitions, seen));
}

// The plan node that gives an INSERT its rows. It lives in the executor's memory.
struct Feeder {
  dlist_node link;
  MemoryContextCallback on_free;
  const PlanState* node;
  ExecProcNodeMtd next_row;
  int partitions_seen;
};

dlist_head feeders = DLIST_STATIC_INIT(feeders);  // the latest first

TupleTableSlot* feed_row(PlanState* node) {
  auto* feeder = reinterpret_cast<Feeder*>(dlist_head_node(&feeders));
  while (feeder->node != node)
    feeder = reinterpret_cast<Feeder*>(dlist_next_node(&feeders, &feeder->link));
  bypass_queue_of_partitions(node->state, feeder->partitions_seen);
  return feeder->next_row(node);
}

void watch_routing(PlanState* top) {
  if (!IsA(top, ModifyTableState)) return;
  const auto* insert = castNode(ModifyTableState, top);
  PlanState* rows = outerPlanState(top);
  const bool has_one_row = IsA(rows, ResultState) && outerPlanState(rows) == nullptr;
  if (insert->operation != CMD_INSERT || insert->mt_partition_tuple_routing == nullptr ||
      has_one_row)
    return;
  auto* feeder = create<Feeder>();
  feeder->node = rows;
  feeder->next_row = rows->ExecProcNodeReal;
  feeder->on_free.func = [](void* freed) { dlist_delete(&static_cast<Feeder*>(freed)->link); };
  feeder->on_free.arg = feeder;
  MemoryContextRegisterResetCallback(CurrentMemoryContext, &feeder->on_free);
  dlist_push_head(&feeders, &feeder->link);
  ExecSetExecProcNode(rows, feed_row);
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
  routed = std::max(routed, 0);
  bypass_queue_of_partitions(state, routed);
}

void capture_inline(const QueryDesc* query) {
  const InContext scope(query->estate->es_query_cxt);
  for (ResultRelInfo* target : each<ResultRelInfo>(query->estate->es_opened_result_relations)) {
    bypass_queue(target);
  }
  watch_routing(query->planstate);
}

}  // namespace livemv
