// The functions that livemv's own triggers, indexes and plans call.
#include "api/arguments.hpp"
#include "capture/inline_capture.hpp"
#include "capture/own_changes.hpp"
#include "catalog/reentry.hpp"
#include "ddl/partitions.hpp"
#include "maintain/stages/tick.hpp"
#include "maintain/storage/row_key.hpp"
#include "pg/nodes.hpp"

namespace livemv {

LIVEMV_FUNCTION(livemv_capture) {
  const TriggerData* trigger = trigger_call(fcinfo);
  const TriggerEvent event = trigger != nullptr ? trigger->tg_event : 0;
  if (trigger == nullptr || !TRIGGER_FIRED_AFTER(event) ||
      TRIGGER_FIRED_FOR_ROW(event) == TRIGGER_FIRED_BY_TRUNCATE(event)) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("livemv.capture() must be fired after each row, or after TRUNCATE"));
  }
  Relation table = trigger->tg_relation;
  refuse_write_in_definition(table);
  if (TRIGGER_FIRED_BY_TRUNCATE(event)) {
    if (!confirm_truncation(table)) outdate_readers(table, "a source was truncated");
  } else if (TRIGGER_FIRED_BY_INSERT(event)) {
    capture_change(table, nullptr, trigger->tg_trigslot);
  } else {
    capture_change(table, trigger->tg_trigslot,
                   TRIGGER_FIRED_BY_UPDATE(event) ? trigger->tg_newslot : nullptr);
  }
  return PointerGetDatum(nullptr);
}

LIVEMV_FUNCTION(livemv_capture_copy) {
  FmgrInfo* function = fcinfo->flinfo;
  if (function->fn_extra == nullptr)
    function->fn_extra = new (MemoryContextAlloc(function->fn_mcxt, sizeof(int))) int(-1);
  capture_copy_inline(*static_cast<int*>(function->fn_extra));
  PG_RETURN_BOOL(true);
}

// Discards a row that a subscription applies to a configuration table. The test is for a background
// worker, because a restore may run as a replica too.
LIVEMV_FUNCTION(livemv_discard_replicated) {
  const TriggerData* trigger = trigger_call(fcinfo);
  if (trigger == nullptr || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event)) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("livemv.discard_replicated() must be fired for each row"));
  }
  return PointerGetDatum(MyBackendType == B_BG_WORKER ? nullptr : trigger->tg_trigtuple);
}

LIVEMV_FUNCTION(livemv_clock) {
  PG_RETURN_TIMESTAMPTZ(running_clock(PG_GETARG_BOOL(0) ? Moment::after : Moment::before));
}

// The result must equal the hash that a RowKey computes when it compares by equality.
LIVEMV_FUNCTION(livemv_hash) {
  FmgrInfo* function = fcinfo->flinfo;
  if (function->fn_extra == nullptr) {
    const InContext scope(function->fn_mcxt);
    auto* keys = create<Vector<ColumnKey>>();
    for (const Node* argument : each<Node>(cast<FuncExpr>(function->fn_expr)->args)) {
      keys->emplace_back(exprType(argument), -1, exprCollation(argument), ColumnKey::By::equality);
    }
    function->fn_extra = keys;
  }
  uint32 hash = 0;
  int argument = 0;
  for (const ColumnKey& key : *static_cast<Vector<ColumnKey>*>(function->fn_extra)) {
    hash = key.hash(hash, PG_GETARG_DATUM(argument), PG_ARGISNULL(argument));
    ++argument;
  }
  PG_RETURN_UINT32(hash);
}

}  // namespace livemv
