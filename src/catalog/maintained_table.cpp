#include "catalog/maintained_table.hpp"

#include "analysis/definition/expand_views.hpp"
#include "analysis/definition/other_extensions.hpp"
#include "analysis/definition/table_shape.hpp"
#include "catalog/dependents.hpp"
#include "catalog/extension.hpp"
#include "catalog/options_index.hpp"
#include "catalog/side_relation.hpp"
#include "pg/catalogs.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

// All that side relations are found and made by.
LiveView identity_of(Oid table, uint64 id) {
  LiveView view{};
  view.relid = table;
  view.owner = owner_of_relation(table);
  view.id = id;
  return view;
}

bool has_trigger(Oid table, FunctionRef<bool(HeapTuple, TupleDesc)> test) {
  bool found = false;
  scan_catalog(TriggerRelationId, TriggerRelidNameIndexId, {{Anum_pg_trigger_tgrelid, table}},
               [&](HeapTuple row, TupleDesc columns) { found = found || test(row, columns); });
  return found;
}

constexpr auto names_transition_table = [](HeapTuple trigger, TupleDesc columns) {
  return !heap_attisnull(trigger, Anum_pg_trigger_tgoldtable, columns) ||
         !heap_attisnull(trigger, Anum_pg_trigger_tgnewtable, columns);
};

const char* why_not_maintainable(const FormData_pg_class& table) {
  if (table.relkind == RELKIND_PARTITIONED_TABLE) return "It is partitioned.";
  if (is_built_in(table.oid)) return "It is a system table.";
  if (table.relpersistence != RELPERSISTENCE_PERMANENT) return "It is temporary or unlogged.";
  if (!is_heap_method(table.relam)) return "Its access method is not heap.";
  if (is_kept_elsewhere(table.oid)) return "TimescaleDB or Citus manages its rows.";
  if (!parents_of(table.oid).empty() || has_row(InheritsRelationId, InheritsParentIndexId,
                                                {{Anum_pg_inherits_inhparent, table.oid}})) {
    return "It has a parent or a child table.";
  }
  if (has_trigger(table.oid, names_transition_table)) {
    return "One of its triggers has a transition table.";
  }
  return nullptr;
}

bool has_unique_index(Oid table) {
  bool found = false;
  scan_rows<FormData_pg_index>(IndexRelationId, IndexIndrelidIndexId,
                               {{Anum_pg_index_indrelid, table}},
                               [&](const FormData_pg_index& row) { found |= row.indisunique; });
  return found;
}

bool is_constrained(const FormData_pg_attribute* column) {
  return !column->attisdropped &&
         (column->attnotnull || get_typtype(column->atttypid) == TYPTYPE_DOMAIN);
}

void complete(Oid holder, Oid table) {
  deleteDependencyRecordsForClass(RelationRelationId, holder, RelationRelationId, DEPENDENCY_AUTO);
  const ObjectAddress dependent{RelationRelationId, holder, 0};
  const ObjectAddress referenced{RelationRelationId, table, 0};
  recordDependencyOn(&dependent, &referenced, DEPENDENCY_AUTO);

  Relation relation = table_open(holder, ShareUpdateExclusiveLock);
  SetMatViewPopulatedState(relation, true);
  table_close(relation, NoLock);
  CacheInvalidateRelcacheByRelid(table);
  CommandCounterIncrement();
}

}  // namespace

Oid holder_of(Oid relid) {
  if (get_rel_relkind(relid) != RELKIND_RELATION) return relid;
  const auto options = find_options_index(relid);
  if (!options) return InvalidOid;
  return find_side_relation(identity_of(relid, options->enrollment.id), holder_label);
}

Oid table_held_by(Oid relid) {
  const char* name = get_rel_name(relid);
  const auto parsed = name != nullptr ? parse_object_name(name) : std::nullopt;
  if (!parsed || parsed->label == nullptr || strcmp(parsed->label, holder_label) != 0) {
    return InvalidOid;
  }
  for (const Oid table : views_with_id(parsed->id)) {
    if (holder_of(table) == relid) return table;
  }
  return InvalidOid;
}

Oid defined_by(Oid relid) {
  const Oid table = table_held_by(relid);
  return OidIsValid(table) ? table : relid;
}

Query* stated_query(Oid relid) {
  const Oid holder = holder_of(relid);
  return holder == relid ? stored_query(relid) : shape_for_table(stored_query(holder), relid);
}

Definition* analyze_view(Oid relid) { return analyze_view(relid, stated_query(relid)); }

Definition* analyze_view(Oid relid, Query* stated) {
  const auto options = find_options_index(relid);
  const char* path = options ? options->enrollment.pinned_value("search_path") : safe_search_path();
  Definition* definition =
      analyze_definition(relid, stated, {owner_of_relation(relid), path != nullptr ? path : ""});
  definition->keeps_frozen_rows = options && options->enrollment.freezing;
  definition->fingerprint += definition->keeps_frozen_rows ? 1 : 0;
  return definition;
}

void store_table_query(Oid table, uint64 id, Query* query) {
  const LiveView view = identity_of(table, id);
  if (const Oid old = find_side_relation(view, holder_label); OidIsValid(old)) {
    drop_object(RelationRelationId, old);
  }
  complete(create_side_relation(view, holder_label, ExecCleanTypeFromTL(query->targetList), query),
           table);
}

void activate_holder(Oid table) { complete(holder_of(table), table); }

bool is_kept_elsewhere(Oid table) {
  const auto row = relation_row(table);
  return row && (hides_writes(*row) || is_hypertable(*row));
}

void require_maintainable(Oid table) {
  const auto row = relation_row(table);
  if (const char* cause = row ? why_not_maintainable(*row) : nullptr) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("table \"%s\" cannot be maintained", NameStr(row->relname)),
            errdetail("%s", cause),
            errhint("A maintained table is an ordinary, logged table that stands alone."));
  }
}

bool has_constraints_or_triggers(Oid table) {
  const auto is_a_users = [](HeapTuple row, TupleDesc) {
    return !is_trigger_function(form_of<FormData_pg_trigger>(row)->tgfoid);
  };
  return has_unique_index(table) ||
         std::ranges::any_of(columns_of_relation(table), is_constrained) ||
         has_row(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
                 {{Anum_pg_constraint_conrelid, table}}) ||
         has_trigger(table, is_a_users);
}

}  // namespace livemv
