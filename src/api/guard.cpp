#include "api/guard.hpp"

#include "catalog/extension.hpp"
#include "catalog/live_view.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/side_relation.hpp"
#include "catalog/triggers.hpp"
#include "catalog/write_guard.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

void refuse(const char* verb, Oid catalog, Oid object, Oid view) {
  if (!OidIsValid(view)) return;
  const ObjectAddress address{catalog, object, 0};
  const char* name = qualified_name(view);
  ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
          errmsg("cannot %s %s because live view %s requires it", verb,
                 getObjectDescription(&address, false), name),
          errhint("Call livemv.disable(%s) instead.", quote_literal_cstr(name)));
}

void guard_relation(const RangeVar* name, const char* verb) {
  if (name != nullptr) refuse_if_ours(RangeVarGetRelid(name, NoLock, true), verb);
}

// `name` is the table's, followed by the trigger's.
void guard_trigger(const List* name) {
  List* table_name = list_truncate(list_copy(name), list_length(name) - 1);
  const Oid table = RangeVarGetRelid(makeRangeVarFromNameList(table_name), NoLock, true);
  const Oid trigger = get_trigger_oid(table, strVal(llast(name)), true);
  if (is_capture_trigger(table, trigger)) {
    refuse("drop", TriggerRelationId, trigger, first_live_view_reading(table));
  } else if (is_write_guard(table, trigger) && find_live_view(table) != nullptr) {
    refuse("drop", TriggerRelationId, trigger, table);
  }
}

void guard_drop(const DropStmt& drop) {
  const ObjectType type = drop.removeType;
  if (type != OBJECT_TRIGGER && type != OBJECT_INDEX && type != OBJECT_MATVIEW) return;
  for (List* name : each<List>(drop.objects)) {
    if (type == OBJECT_TRIGGER) {
      guard_trigger(name);
    } else {
      guard_relation(makeRangeVarFromNameList(name), "drop");
    }
  }
}

}  // namespace

void refuse_if_ours(Oid relid, const char* verb) {
  refuse(verb, RelationRelationId, relid, view_served_by(relid).value_or(InvalidOid));
}

void guard_statement(const Node* statement) {
  if (const auto* refresh = as<RefreshMatViewStmt>(statement)) {
    const Oid view = RangeVarGetRelid(refresh->relation, NoLock, true);
    refuse_if_ours(refresh->skipData ? view : defined_by(view), "refresh");
  }
  if (restoring()) return;

  if (const auto* drop = as<DropStmt>(statement)) {
    guard_drop(*drop);
  } else if (const auto* rename = as<RenameStmt>(statement)) {
    guard_relation(rename->relation, "rename");
  } else if (const auto* move = as<AlterObjectSchemaStmt>(statement)) {
    guard_relation(move->relation, "move");
  } else if (const auto* alter = as<AlterTableStmt>(statement)) {
    for (const auto* command : each<AlterTableCmd>(alter->cmds)) {
      if (command->subtype == AT_ChangeOwner) guard_relation(alter->relation, "change owner of");
    }
  }
}

}  // namespace livemv
