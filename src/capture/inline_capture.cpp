// The server queues an AFTER trigger in memory for each row, and fetches the row again to fire it.
// But it first tests the trigger's WHEN condition, while the rows are at hand. So in a statement's
// own copy of a table's triggers, ours gets a condition that captures the change and is false.
//
// Rows from COPY or logical replication, and those that the server sends on to a partition, never
// pass here. They fire the trigger.
#include "capture/inline_capture.hpp"

#include "capture/own_changes.hpp"
#include "catalog/extension.hpp"
#include "catalog/reentry.hpp"
#include "pg/nodes.hpp"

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

}  // namespace

void capture_inline(const QueryDesc* query) {
  const InContext scope(query->estate->es_query_cxt);
  for (ResultRelInfo* target : each<ResultRelInfo>(query->estate->es_opened_result_relations)) {
    bypass_queue(target);
  }
}

}  // namespace livemv
