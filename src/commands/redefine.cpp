// livemv.redefine. With the same columns the view is merged, and a snapshot sees the rows of its
// own time. With more, the old rows would show NULL in them, so the view is swapped instead. Either
// way the live views on it get the difference as a delta.
#include "catalog/lineage.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/suspension.hpp"
#include "commands/checks.hpp"
#include "commands/lifecycle.hpp"
#include "commands/migrations.hpp"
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

constexpr const char* columns_hint =
    "Keep the view's columns in order, and add new ones at the end.";

void refuse(Oid view, int code, const char* detail, const char* hint) {
  ereport(ERROR, errcode(code),
          errmsg("cannot redefine materialized view \"%s\"", get_rel_name(view)),
          errdetail("%s", detail), hint != nullptr ? errhint("%s", hint) : 0);
}

void check_names(Oid view, TupleDesc before, TupleDesc after) {
  for (int i = 0; i < before->natts; ++i) {
    const char* name = NameStr(TupleDescAttr(before, i)->attname);
    if (i == after->natts) {
      refuse(view, ERRCODE_INVALID_TABLE_DEFINITION,
             psprintf("The new definition lacks column \"%s\".", name), columns_hint);
    }
    const char* new_name = NameStr(TupleDescAttr(after, i)->attname);
    if (strcmp(name, new_name) != 0) {
      refuse(view, ERRCODE_INVALID_TABLE_DEFINITION,
             psprintf("Column \"%s\" would be named \"%s\".", name, new_name), columns_hint);
    }
  }
}

void check_types(Oid view, TupleDesc before, TupleDesc after) {
  for (const AttrNumber attno : retyped_columns(before, after)) {
    refuse(view, ERRCODE_INVALID_TABLE_DEFINITION,
           psprintf("Column \"%s\" would change from %s to %s.", get_attname(view, attno, false),
                    type_of_column(before, attno), type_of_column(after, attno)),
           "Cast it, or change its type between livemv.suspend() and livemv.resume().");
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

Query* checked_query(Oid view, const char* text) {
  Query* query = parse_view_query(text);
  check_relations(view, query);
  TupleDesc before = columns_of_view(view);
  TupleDesc after = ExecCleanTypeFromTL(query->targetList);
  check_names(view, before, after);
  if (!find_suspension(view)) check_types(view, before, after);
  return query;
}

// The new definition takes effect when the view is resumed, and so may have other column types.
void redefine_suspended(Oid view, const Suspension& old, const Query* query) {
  CheckAttributeNamesTypes(columns_for(view, query), RELKIND_MATVIEW, 0);
  Suspension suspension = suspension_of(view, query);
  suspension.held_by = old.held_by;
  suspension.owes_rows = old.owes_rows;
  store_suspension(view, suspension);
}

void redefine_running(Oid view, const Query* query, bool widens) {
  const bool populated = is_populated(view);
  const bool live = find_live_view(view) != nullptr;
  const auto replace = [&] {
    replace_rule(view, query);
    if (live) follow_new_definition(view);
    outdate_if_live(view, "it was redefined");
    if (populated) refresh_as_owner(view, widens ? Method::swap : Method::merge);
  };
  // A live view's merge reports its changes by itself.
  if (populated && (widens || !live)) {
    passing_difference(view, replace);
  } else {
    replace();
  }
}

// The views downstream may have come under a suspended source, or out from under one.
void reconsider_downstream(Oid view) {
  if (suspended_views().empty()) return;
  for (const Oid relid : downstream_of({view}, [](Oid) { return true; })) {
    CacheInvalidateRelcacheByRelid(relid);
    ddl_events().relations.insert(relid);
  }
}

}  // namespace

void redefine(Oid view, const char* text) {
  // This lock keeps DDL away. A stronger one would stop a reader that goes on to refresh the view.
  lock_own_view(view, ShareUpdateExclusiveLock);
  if (holder_of(view) != view) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a materialized view", get_rel_name(view)),
            errhint("Call livemv.maintain_table() again to give a table a new query."));
  }
  follow_ddl();
  Query* query = nullptr;
  lock_to_redefine(view, AccessExclusiveLock, [&]() -> const Definition* {
    query = checked_query(view, text);
    if (find_live_view(view) == nullptr) return nullptr;
    const Definition* definition = analyze_view(view, copy(query));
    if (!find_suspension(view)) require_trigger_rights(*definition, owner_of_relation(view));
    return definition;
  });
  lock_for_new_rule(view);
  Set<Oid> abandoned = tables_read_by(view);
  if (const auto suspension = find_suspension(view)) {
    redefine_suspended(view, *suspension, query);
  } else {
    redefine_running(view, query,
                     ExecCleanTargetListLength(query->targetList) > columns_of_view(view)->natts);
  }
  for (const Oid table : tables_read_by(view)) abandoned.erase(table);
  reconsider_downstream(view);
  follow_new_rules(abandoned);
}

}  // namespace livemv
