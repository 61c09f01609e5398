// livemv.maintain_table and release_table, and the trigger that refuses direct writes.
#include "commands/tables.hpp"
#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "ddl/table_load.hpp"

namespace livemv {
namespace {

void refuse_write(Relation table, TriggerEvent event) {
  const char* name = RelationGetRelationName(table);
  const bool cascades = InNoForceRLSOperation() && TRIGGER_FIRED_FOR_ROW(event);
  ereport(ERROR, errcode(cascades ? ERRCODE_FOREIGN_KEY_VIOLATION : ERRCODE_WRONG_OBJECT_TYPE),
          errmsg("cannot change maintained table \"%s\"", name),
          cascades ? errdetail("A foreign key's action reached a row that its query still gives.")
                   : errdetail("It is kept equal to a query."),
          errhint("Change its sources instead, or call livemv.release_table()."), errtable(table));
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

  if (is_being_loaded(view->relid) && TRIGGER_FIRED_BY_INSERT(event) &&
      !(view->populated && TRIGGER_FIRED_FOR_ROW(event))) {
    return PointerGetDatum(unchanged);
  }
  // A foreign key's action is a statement even if it finds no row.
  if (TRIGGER_FIRED_FOR_ROW(event) || !InNoForceRLSOperation() ||
      TRIGGER_FIRED_BY_TRUNCATE(event)) {
    refuse_write(trigger->tg_relation, event);
  }
  return PointerGetDatum(nullptr);
}

}  // namespace livemv
