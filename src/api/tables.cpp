// livemv.maintain_table and release_table, and the trigger that refuses direct writes.
#include "api/tables.hpp"

#include "analysis/table_shape.hpp"
#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "api/lifecycle.hpp"
#include "api/lock_order.hpp"
#include "api/sources.hpp"
#include "api/table_load.hpp"
#include "catalog/candidates.hpp"
#include "catalog/extension.hpp"
#include "catalog/lineage.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/side_relation.hpp"
#include "catalog/statistics.hpp"
#include "pg/errors.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"
#include "pg/view_text.hpp"

namespace livemv {
namespace {

void require_own_table(Oid relid) {
  const FormData_pg_class row = require_relation(relid);
  if (row.relkind != RELKIND_RELATION && row.relkind != RELKIND_PARTITIONED_TABLE) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a table", NameStr(row.relname)),
            row.relkind == RELKIND_MATVIEW
                ? errhint("A materialized view has livemv.enable() and livemv.disable().")
                : 0);
  }
  must_own_relation(relid);
}

Oid lock_own_table(FunctionCallInfo fcinfo, const char* function, FunctionRef<void(Oid)> lock) {
  require_writable(function);
  const Oid table = DatumGetObjectId(required_argument(fcinfo, 0, "table"));
  require_own_table(table);
  lock(table);
  require_own_table(table);
  require_not_in_use(table, function);
  return table;
}

[[noreturn]] void refuse(Oid table, const char* cause, const char* hint) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("table \"%s\" cannot be maintained", get_rel_name(table)), errdetail("%s", cause),
          errhint("%s", hint));
}

void require_no_cycle(Oid table, const Definition& definition, Set<Oid>& seen) {
  check_stack_depth();
  for (const Oid relid : definition.relations) {
    if (relid == table) {
      refuse(table, "Its query reads the table itself, directly or through other views.",
             "Keep the result in another table.");
    }
    if (seen.insert(relid).second && find_options_index(relid) && OidIsValid(holder_of(relid))) {
      require_no_cycle(table, *analyze_view(relid), seen);
    }
  }
}

const Definition* checked_definition(Oid table, Query* query) {
  if (isQueryUsingTempRelation(query)) {
    refuse(table, "Its query reads a temporary relation.", "Read permanent relations only.");
  }
  const Definition* definition = analyze_definition(table, shape_for_table(copy(query), table));
  Set<Oid> seen;
  require_no_cycle(table, *definition, seen);
  // A new table has no triggers yet, and one that gets a new query may read more than it did.
  require_trigger_rights(*definition, owner_of_relation(table));
  return definition;
}

// A write could otherwise commit, and break a constraint only when a later fold arrives.
void require_prompt_upstream(Oid table, const Definition& definition, Set<Oid>& seen) {
  check_stack_depth();
  for (const Source& source : definition.sources) {
    const LiveView* upstream = find_live_view(source.relid);
    if (upstream == nullptr || upstream->options.maintenance == Maintenance::manual) continue;
    if (upstream->options.maintenance == Maintenance::deferred) {
      refuse(table,
             psprintf("It has constraints or triggers, and reads %s, which is deferred.",
                      upstream->name),
             "That view must be immediate.");
    }
    if (seen.insert(source.relid).second)
      require_prompt_upstream(table, *upstream->definition, seen);
  }
}

void refuse_write(Relation table, TriggerEvent event) {
  const char* name = RelationGetRelationName(table);
  const bool cascades = InNoForceRLSOperation() && TRIGGER_FIRED_FOR_ROW(event);
  ereport(ERROR, errcode(cascades ? ERRCODE_FOREIGN_KEY_VIOLATION : ERRCODE_WRONG_OBJECT_TYPE),
          errmsg("cannot change maintained table \"%s\"", name),
          cascades ? errdetail("A foreign key's action reached a row that its query still gives.")
                   : errdetail("It is kept equal to a query."),
          errhint("Change its sources instead, or call livemv.release_table()."), errtable(table));
}

// Drops what is ours on a table that has no holder. Returns whether it was such a table.
bool drop_orphaned_objects(Oid table) {
  const auto options = find_options_index(table);
  if (!options || OidIsValid(holder_of(table))) return false;
  LockRelationOid(table, AccessExclusiveLock);
  drop_object(RelationRelationId, options->index);
  if (views_with_id(options->enrollment.id).empty()) forget_candidate(options->enrollment.id);
  forget_counters(table);
  drop_remains(table, options->enrollment.id, owner_of_relation(table));
  return true;
}

}  // namespace

void settle_table(Oid table, bool query_was_dropped) {
  if (OidIsValid(holder_of(table))) {
    require_maintainable(table);
    stated_query(table);
  } else if (query_was_dropped && drop_orphaned_objects(table)) {
    ereport(NOTICE, errmsg("table \"%s\" is no longer maintained", get_rel_name(table)),
            errdetail("Its query is gone."));
  }
}

void require_prompt_feeders(const LiveView& view) {
  const auto is_live = [](Oid relid) {
    return get_rel_relkind(relid) == RELKIND_VIEW || find_live_view(defined_by(relid)) != nullptr;
  };
  for (const Oid holder : downstream_of({view.holder}, is_live)) {
    const LiveView* table = find_live_view(defined_by(holder));
    if (table == nullptr || !table->can_reject) continue;
    Set<Oid> seen;
    require_prompt_upstream(table->relid, *table->definition, seen);
  }
}

void keep_feeders_prompt(const LiveView& view) {
  auto stored = find_options_index(view.relid);
  if (stored && view.is_table() && view.options.maintenance == Maintenance::deferred &&
      attempt([&] { require_prompt_feeders(view); }) != nullptr) {
    stored->enrollment.options.maintenance = Maintenance::immediate;
    store_enrollment(view.relid, stored->enrollment);
    ereport(NOTICE, errmsg("maintained table \"%s\" stays immediate", get_rel_name(view.relid)),
            errdetail("A table with constraints or triggers reads it."));
  }
  require_prompt_feeders(view);
}

void empty_holder(Oid holder) {
  Relation relation = table_open(holder, AccessExclusiveLock);
  heap_truncate_one_rel(relation);
  table_close(relation, NoLock);
}

LIVEMV_ENTRY(livemv_maintain_table) {
  Query* query = nullptr;
  const Oid table = lock_own_table(fcinfo, "livemv.maintain_table()", [&](Oid relid) {
    const char* sql = TextDatumGetCString(required_argument(fcinfo, 1, "query"));
    lock_to_redefine(relid, ExclusiveLock, [&] {
      LockRelationOid(relid, AccessShareLock);
      require_own_table(relid);
      require_maintainable(relid);
      query = order_for_table(parse_view_query(sql), relid);
      return checked_definition(relid, query);
    });
  });
  const Vector<OptionChange> changes = option_arguments(fcinfo, 2);
  drop_orphaned_objects(table);
  const auto stored = find_options_index(table);
  if (!stored) forget_counters(table);
  Enrollment enrollment = stored ? stored->enrollment : Enrollment{unused_id(), {}, {}};
  enrollment.expects_load = false;
  store_table_query(table, enrollment.id, query);
  enable_table(table, enrollment, {changes.data(), changes.size()});
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_release_table) {
  const Oid table =
      lock_own_table(fcinfo, "livemv.release_table()", [](Oid relid) { lock_to_release({relid}); });
  if (find_live_view(table) != nullptr) {
    disable_view(table);
  } else if (!drop_orphaned_objects(table)) {
    ereport(NOTICE, errmsg("table \"%s\" is not maintained, skipping", get_rel_name(table)));
  }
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
  if (view == nullptr) return PointerGetDatum(unchanged);  // it was restored without its query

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
