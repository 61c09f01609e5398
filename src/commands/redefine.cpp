// livemv.redefine. With the same columns the view is merged, and a snapshot sees the rows of its
// own time. With others, the old rows would not fit, so the view is swapped instead. The live
// views on it get the difference as a delta, unless a column has gone, moved or changed its type.
#include "commands/redefine.hpp"

#include "analysis/definition/expand_views.hpp"
#include "catalog/dependents.hpp"
#include "catalog/lineage.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/suspension.hpp"
#include "commands/checks.hpp"
#include "commands/lifecycle.hpp"
#include "commands/new_rule.hpp"
#include "ddl/ddl_events.hpp"
#include "ddl/follow.hpp"
#include "ddl/source_capture.hpp"
#include "locking/view_locks.hpp"
#include "maintain/commit/difference.hpp"
#include "pg/objects.hpp"
#include "pg/reshape.hpp"
#include "pg/rights.hpp"
#include "pg/view_text.hpp"

namespace livemv {
namespace {

void refuse(Oid view, int code, const char* detail, const char* hint) {
  ereport(ERROR, errcode(code),
          errmsg("cannot redefine materialized view \"%s\"", get_rel_name(view)),
          errdetail("%s", detail), hint != nullptr ? errhint("%s", hint) : 0);
}

// A value of the row type shows every column, and has no dependency on any.
bool uses_whole_rows(Oid reader, Oid view) {
  const Oid row_type = get_rel_type_id(view);
  return any_node(stored_query(reader), [&](Node* node, int) {
    const Var* var = as<Var>(node);
    if (var != nullptr && var->varattno == 0 && var->vartype == RECORDOID) return true;  // a join's
    return (var != nullptr || IsA(node, FuncExpr) || IsA(node, Const) || IsA(node, RowExpr) ||
            IsA(node, FieldSelect) || IsA(node, CoerceViaIO)) &&
           innermost_type(exprType(node)) == row_type;
  });
}

void check_readers(Oid view, TupleDesc after) {
  TupleDesc before = columns_of_view(view);
  const ColumnChanges changes(before, after);
  const auto refuse_for = [&](Oid reader, const char* change, const char* hint) {
    refuse(view, ERRCODE_INVALID_TABLE_DEFINITION,
           psprintf("%s, which %s reads.", change, describe_view(reader)), hint);
  };
  for (const AttrNumber attno : changes.dropped) {
    for (const Oid reader : views_using(view, {attno})) {
      refuse_for(
          reader,
          psprintf("The new definition lacks column \"%s\"", get_attname(view, attno, false)),
          "Keep the column, or first redefine or drop what reads it.");
    }
  }
  for (const AttrNumber attno : changes.retyped) {
    for (const Oid reader : views_using(view, {attno})) {
      refuse_for(
          reader,
          psprintf("The type would change from %s to %s for column \"%s\"",
                   type_of_column(before, attno), type_of_column(after, changes.numbers[attno - 1]),
                   get_attname(view, attno, false)),
          "Cast it, or change its type between livemv.suspend() and livemv.resume().");
    }
  }
  if (changes.all().empty()) return;
  Set<Oid> readers = relations_using(TypeRelationId, get_rel_type_id(view));
  readers.merge(views_naming(view));
  for (const Oid reader : readers) {
    if (reader == view || !OidIsValid(get_rewrite_oid(reader, ViewSelectRuleName, true))) continue;
    if (find_suspension(reader) || uses_whole_rows(reader, view))
      refuse_for(reader, "The columns would change in the whole row",
                 "Keep the view's columns in order, and add new ones at the end.");
  }
}

void check_relations(Oid view, Query* query) {
  if (isQueryUsingTempRelation(query)) {
    refuse(view, ERRCODE_FEATURE_NOT_SUPPORTED, "The new definition reads a temporary relation.",
           nullptr);
  }
  for (const Oid relid : relations_in(query)) {
    const Vector<Oid> path = path_between(relid, view, AccessShareLock);
    if (path.empty()) continue;
    const char* cycle = qualified_name(view);
    for (const Oid step : path) cycle = psprintf("%s -> %s", cycle, qualified_name(step));
    refuse(view, ERRCODE_INVALID_OBJECT_DEFINITION, psprintf("It would read itself: %s.", cycle),
           nullptr);
  }
}

// The new definition takes effect when the view is resumed, and so may have other column types.
void redefine_suspended(Oid view, const Suspension& old, const Query* query) {
  TupleDesc columns = ExecCleanTypeFromTL(query->targetList);
  CheckAttributeNamesTypes(columns, RELKIND_MATVIEW, 0);
  if (ColumnChanges(columns_of_view(view), columns).renumbers()) {
    refuse(view, ERRCODE_INVALID_TABLE_DEFINITION,
           "No column can go or move while it is suspended.",
           "Keep the view's columns in order, and add new ones at the end.");
  }
  Suspension suspension = suspension_of(view, query);
  suspension.held_by = old.held_by;
  suspension.owes_rows = old.owes_rows;
  store_suspension(view, suspension);
}

void redefine_running(Oid view, const Query* query) {
  TupleDesc columns = ExecCleanTypeFromTL(query->targetList);
  const ColumnChanges changes(columns_of_view(view), columns);
  const bool populated = is_populated(view);
  const bool live = find_live_view(view) != nullptr;
  const auto replace = [&] {
    replace_rule(view, query, columns);
    if (live) follow_new_definition(view);
    outdate_if_live(view, "it was redefined");
    if (populated) refresh_as_owner(view, changes.none() ? Method::merge : Method::swap);
  };
  // A live view's merge reports its changes by itself.
  if (populated && changes.all().empty() && (changes.widens || !live)) {
    passing_difference(view, replace);
  } else {
    replace();
  }
}

}  // namespace

void lock_own_definition(Oid view) {
  lock_own_view(view, ShareUpdateExclusiveLock);
  if (holder_of(view) != view) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a materialized view", get_rel_name(view)),
            errhint("Call livemv.maintain_table() again to give a table a new query."));
  }
  follow_ddl();
}

const Definition* check_new_query(Oid view, Query* query) {
  check_relations(view, query);
  const bool is_suspended = find_suspension(view).has_value();
  if (!is_suspended) {
    TupleDesc columns = ExecCleanTypeFromTL(query->targetList);
    check_columns(view, columns);
    check_readers(view, columns);
  }
  if (find_live_view(view) == nullptr) return nullptr;
  const Definition* definition = analyze_view(view, copy(query));
  if (!is_suspended) require_trigger_rights(*definition, owner_of_relation(view));
  return definition;
}

void follow_redefinition(Oid view, Set<Oid> read_before) {
  for (const Oid table : tables_read_by(view)) read_before.erase(table);
  // The views downstream may have come under a suspended source, or out from under one.
  for (const Oid relid : suspended_views().empty() ? Vector<Oid>() : downstream_of({view}, [](Oid) {
         return true;
       })) {
    CacheInvalidateRelcacheByRelid(relid);
    ddl_events().relations.insert(relid);
  }
  follow_new_rules(read_before);
}

void redefine(Oid view, const char* text) {
  lock_own_definition(view);
  Query* query = nullptr;
  lock_to_redefine(view, AccessExclusiveLock,
                   [&] { return check_new_query(view, query = parse_view_query(text)); });
  lock_for_new_rule(view);
  Set<Oid> read_before = tables_read_by(view);
  if (const auto suspension = find_suspension(view)) {
    redefine_suspended(view, *suspension, query);
  } else {
    redefine_running(view, query);
  }
  follow_redefinition(view, std::move(read_before));
}

}  // namespace livemv
