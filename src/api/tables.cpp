// livemv.maintain_table, freeze and their undoing, and the trigger that refuses direct writes.
#include "commands/tables.hpp"
#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "capture/feed.hpp"
#include "capture/horizon.hpp"
#include "ddl/table_load.hpp"
#include "locking/fold_locks.hpp"

namespace livemv {
namespace {

void refuse_write(const LiveView& view, Relation table, TriggerEvent event) {
  const char* name = RelationGetRelationName(table);
  const bool cascades = InNoForceRLSOperation() && TRIGGER_FIRED_FOR_ROW(event);
  ereport(ERROR, errcode(cascades ? ERRCODE_FOREIGN_KEY_VIOLATION : ERRCODE_WRONG_OBJECT_TYPE),
          errmsg("cannot change maintained table \"%s\"", name),
          cascades ? errdetail("A foreign key's action reached a row that its query still gives.")
                   : errdetail(view.freezing ? "All but its frozen rows are kept equal to a query."
                                             : "It is kept equal to a query."),
          errhint("Change its sources instead, or call livemv.release_table()."), errtable(table));
}

// Whether the row's time is not final when this trigger sees it.
bool may_change_later(const TriggerData& trigger, AttrNumber attno) {
  const TriggerDesc* all = trigger.tg_relation->trigdesc;
  const int16 event =
      TRIGGER_FIRED_BY_UPDATE(trigger.tg_event) ? TRIGGER_TYPE_UPDATE : TRIGGER_TYPE_INSERT;
  const auto comes_later = [&](const Trigger& other) {
    return strcmp(other.tgname, trigger.tg_trigger->tgname) > 0 &&
           other.tgenabled != TRIGGER_DISABLED &&
           TRIGGER_TYPE_MATCHES(other.tgtype, TRIGGER_TYPE_ROW, TRIGGER_TYPE_BEFORE, event);
  };
  return !TRIGGER_FIRED_BY_DELETE(trigger.tg_event) &&
         (std::ranges::any_of(std::span(all->triggers, all->numtriggers), comes_later) ||
          TupleDescAttr(RelationGetDescr(trigger.tg_relation), attno - 1)->attgenerated != '\0');
}

bool writes_frozen_row(const LiveView& view, const TriggerData& trigger) {
  const std::optional<Horizon> horizon = Horizon::of(view);
  if (horizon && !is_being_loaded(view.relid) && may_change_later(trigger, horizon->attno()))
    return false;
  const auto is_frozen = [&](TupleTableSlot* row) { return horizon->is_frozen(row_of(row)); };
  return horizon && is_frozen(trigger.tg_trigslot) &&
         (!TRIGGER_FIRED_BY_UPDATE(trigger.tg_event) || is_frozen(trigger.tg_newslot));
}

}  // namespace

LIVEMV_ENTRY(livemv_maintain_table) {
  require_writable("livemv.maintain_table()");
  const Oid table = DatumGetObjectId(required_argument(fcinfo, 0, "table"));
  const char* sql = TextDatumGetCString(required_argument(fcinfo, 1, "query"));
  maintain_table(table, sql, option_arguments(fcinfo, 2));
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_release_table) {
  require_writable("livemv.release_table()");
  release_table(DatumGetObjectId(required_argument(fcinfo, 0, "table")));
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_freeze) {
  require_writable("livemv.freeze()");
  freeze_table(DatumGetObjectId(required_argument(fcinfo, 0, "table")),
               NameStr(*DatumGetName(required_argument(fcinfo, 1, "column"))),
               *DatumGetIntervalP(required_argument(fcinfo, 2, "older_than")));
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_unfreeze) {
  require_writable("livemv.unfreeze()");
  unfreeze_table(DatumGetObjectId(required_argument(fcinfo, 0, "table")));
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_refuse_write) {
  const TriggerData* trigger = trigger_call(fcinfo);
  if (trigger == nullptr || !TRIGGER_FIRED_BEFORE(trigger->tg_event)) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("livemv.refuse_write() must be fired before a write"));
  }
  const TriggerEvent event = trigger->tg_event;
  HeapTuple unchanged =
      TRIGGER_FIRED_BY_UPDATE(event) ? trigger->tg_newtuple : trigger->tg_trigtuple;
  const LiveView* view = find_live_view(RelationGetRelid(trigger->tg_relation));
  // A table that was restored without its query is not maintained.
  if (view == nullptr) return PointerGetDatum(unchanged);

  if (TRIGGER_FIRED_FOR_ROW(event) ? writes_frozen_row(*view, *trigger)
                                   : view->freezing && !TRIGGER_FIRED_BY_TRUNCATE(event)) {
    if (const auto horizon = TRIGGER_FIRED_FOR_ROW(event) ? std::nullopt : Horizon::of(*view))
      horizon->record(*view);
    if (!TRIGGER_FIRED_FOR_ROW(event) && OidIsValid(view->feed)) {
      lock_out_folds(view->relid);
      restart_feed(*view);
    }
    return PointerGetDatum(unchanged);
  }
  // A table that is running has its rows from its sources, and skips those of its dump.
  if (is_being_loaded(view->relid) && TRIGGER_FIRED_BY_INSERT(event) &&
      !(view->populated && TRIGGER_FIRED_FOR_ROW(event) && !view->freezing)) {
    return PointerGetDatum(view->populated ? nullptr : unchanged);
  }
  // A foreign key's action is a statement even if it finds no row.
  if (TRIGGER_FIRED_FOR_ROW(event) || !InNoForceRLSOperation() ||
      TRIGGER_FIRED_BY_TRUNCATE(event)) {
    refuse_write(*view, trigger->tg_relation, event);
  }
  return PointerGetDatum(nullptr);
}

}  // namespace livemv
