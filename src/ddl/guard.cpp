// A dump creates and drops our objects one by one, with the commands that a user would type. So a
// drop is allowed, and leaves the view stale, repaired or plain. We also make and drop those
// objects by ourselves, so a command that finds its work done already succeeds.
#include "ddl/guard.hpp"

#include "catalog/extension.hpp"
#include "catalog/live_view.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/side_relation.hpp"
#include "catalog/triggers.hpp"
#include "catalog/write_guard.hpp"
#include "ddl/ddl_events.hpp"
#include "ddl/table_rules.hpp"
#include "locking/view_locks.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

void guard_relation(const RangeVar* name, const char* verb) {
  if (name != nullptr) refuse_if_ours(RangeVarGetRelid(name, NoLock, true), verb);
}

bool is_name_of_our_trigger(std::string_view name) {
  return name.starts_with("livemv_capture") || name.starts_with("livemv_guard");
}

void tell_stale(Oid view) {
  if (!OidIsValid(view)) return;
  ereport(NOTICE, errmsg("live view %s is stale without this object", qualified_name(view)),
          errhint("Refresh the view to bring it back, or call livemv.disable()."));
}

// `name` is the table's, followed by the trigger's. Returns whether it is ours and gone already.
bool before_trigger_drop(const List* name) {
  List* table_name = list_truncate(list_copy(name), list_length(name) - 1);
  const Oid table = RangeVarGetRelid(makeRangeVarFromNameList(table_name), NoLock, true);
  if (!OidIsValid(table) || !acts_as_owner(GetUserId(), table)) return false;
  const Oid trigger = get_trigger_oid(table, strVal(llast(name)), true);
  if (is_capture_trigger(table, trigger)) {
    tell_stale(first_live_view_reading(table));
  } else if (is_write_guard(table, trigger) && find_live_view(table) != nullptr) {
    tell_stale(table);
  }
  return !OidIsValid(trigger) && is_name_of_our_trigger(strVal(llast(name)));
}

// Returns whether the relation is one of ours and is gone already.
bool before_relation_drop(const RangeVar* name, bool concurrent) {
  const Oid relid = RangeVarGetRelid(name, NoLock, true);
  if (!OidIsValid(relid)) return parse_object_name(name->relname).has_value();
  if (is_log(IndexGetRelation(relid, true)))
    refuse_if_ours(IndexGetRelation(relid, true), "drop the index of");
  if (concurrent) refuse_if_ours(relid, "concurrently drop");
  const Oid view = view_served_by(relid).value_or(InvalidOid);
  if (!OidIsValid(view) || !acts_as_owner(GetUserId(), view)) return false;

  ddl_events().relations.insert(view);
  if (read_options_index(relid)) {
    lock_to_release({view});
    ddl_events().abandoned.merge(tables_read_by(view));
    ereport(NOTICE, errmsg("%s is not a live view without this index", qualified_name(view)));
  } else if (const LiveView* live = find_live_view(view); live && live->journal == relid) {
    tell_stale(view);
  }
  return false;
}

void before_drop(DropStmt& drop) {
  const ObjectType type = drop.removeType;
  if (type != OBJECT_TRIGGER && type != OBJECT_INDEX && type != OBJECT_MATVIEW) return;
  for (List* name : each<List>(drop.objects)) {
    const bool is_gone =
        type == OBJECT_TRIGGER
            ? before_trigger_drop(name)
            : before_relation_drop(makeRangeVarFromNameList(name), drop.concurrent);
    if (is_gone && list_length(drop.objects) == 1) drop.missing_ok = true;
  }
}

// A partition gets its triggers as it is attached, before its dump would create them.
void before_trigger_creation(CreateTrigStmt& creation) {
  const Oid table = RangeVarGetRelid(creation.relation, NoLock, true);
  if (is_capture_trigger(table, get_trigger_oid(table, creation.trigname, true)) &&
      is_trigger_function(LookupFuncName(creation.funcname, 0, nullptr, true))) {
    creation.replace = true;
  }
  // A restore adds triggers before the table runs.
  const LiveView* view = find_live_view(table);
  if (view == nullptr || !view->is_table() || !view->can.is_running ||
      view->options.maintenance <= Maintenance::immediate ||
      is_trigger_function(LookupFuncName(creation.funcname, 0, nullptr, true)))
    return;
  ereport(
      ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
      errmsg("cannot add a trigger to maintained table %s, which is %s", view->name,
             name_of(view->options.maintenance)),
      errdetail("Every writer of its sources would wait for the trigger, and fail if it did."),
      errhint("To act on its changes in the background, set keep_changes and read livemv.feed(). "
              "To have writers wait, first call livemv.enable(%s, maintenance => 'immediate').",
              quote_literal_cstr(view->name)));
}

// Schema tools move a materialized view's indexes out of the way, to use their names on a copy.
void before_rename(const RenameStmt& rename) {
  if (rename.relation == nullptr) return;
  const Oid relid = RangeVarGetRelid(rename.relation, NoLock, true);
  const Oid view = IndexGetRelation(relid, true);
  const auto options = find_options_index(view);
  if (!options || get_rel_relkind(view) != RELKIND_MATVIEW) return refuse_if_ours(relid, "rename");
  const auto name = parse_object_name(rename.newname);
  if (name && name->label == nullptr && name->id != options->enrollment.id)
    refuse_if_ours(relid, "rename");
  if (relid != options->index && view_served_by(relid)) ddl_events().relations.insert(view);
}

void guard_owner(const RangeVar* name, const RoleSpec* owner) {
  const Oid relid = RangeVarGetRelid(name, NoLock, true);
  const Oid view = view_served_by(relid).value_or(InvalidOid);
  if (OidIsValid(view) && get_rolespec_oid(owner, true) != owner_of_relation(view)) {
    refuse_if_ours(relid, "change owner of");
  }
}

}  // namespace

void refuse_if_ours(Oid relid, const char* verb) {
  if (is_log(relid)) {
    ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
            errmsg("cannot %s livemv.log because live views require it", verb));
  }
  const Oid view = view_served_by(relid).value_or(InvalidOid);
  if (!OidIsValid(view)) return;
  const ObjectAddress address{RelationRelationId, relid, 0};
  const char* name = qualified_name(view);
  ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
          errmsg("cannot %s %s because live view %s requires it", verb,
                 getObjectDescription(&address, false), name),
          errhint("Call livemv.disable(%s) instead.", quote_literal_cstr(name)));
}

void guard_statement(const Node* statement) {
  if (const auto* refresh = as<RefreshMatViewStmt>(statement)) {
    const Oid view = RangeVarGetRelid(refresh->relation, NoLock, true);
    refuse_if_ours(refresh->skipData ? view : defined_by(view), "refresh");
  } else if (auto* drop = as<DropStmt>(statement)) {
    before_drop(*drop);
  } else if (IsA(statement, CreateTrigStmt)) {
    before_trigger_creation(*castNode(CreateTrigStmt, const_cast<Node*>(statement)));
  } else if (const auto* rename = as<RenameStmt>(statement)) {
    before_rename(*rename);
    if (rename->renameType == OBJECT_COLUMN) before_column_rename(*rename);
  } else if (const auto* move = as<AlterObjectSchemaStmt>(statement)) {
    guard_relation(move->relation, "move");
  } else if (const auto* alter = as<AlterTableStmt>(statement)) {
    for (const auto* command : each<AlterTableCmd>(alter->cmds)) {
      if (command->subtype == AT_ChangeOwner) guard_owner(alter->relation, command->newowner);
    }
  }
}

}  // namespace livemv
