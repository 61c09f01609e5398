#include "catalog/maintained_table.hpp"

#include "analysis/definition/expand_views.hpp"
#include "analysis/definition/other_extensions.hpp"
#include "analysis/definition/table_shape.hpp"
#include "analysis/proof/outputs.hpp"
#include "catalog/dependents.hpp"
#include "catalog/extension.hpp"
#include "catalog/lineage.hpp"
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

// The frozen rows of a table are another query's, so a key must tell them from those that follow.
bool is_guaranteed(HeapTuple row, const Query* query, const std::optional<Freezing>& freezing) {
  const auto* index = form_of<FormData_pg_index>(row);
  const std::span columns(index->indkey.values, index->indnkeyatts);
  if (freezing && std::ranges::count(columns, get_attnum(index->indrelid, freezing->column)) == 0)
    return false;
  bool is_null = false;
  const auto* collations = reinterpret_cast<oidvector*>(
      DatumGetPointer(SysCacheGetAttr(INDEXRELID, row, Anum_pg_index_indcollation, &is_null)));
  for (int i = 0; i < index->indnkeyatts; ++i) {
    if (columns[i] <= 0) return false;
    const auto* column = columns_of_relation(index->indrelid)[columns[i] - 1];
    if (collations->values[i] != column->attcollation ||
        get_index_column_opclass(index->indexrelid, i + 1) !=
            GetDefaultOpClass(column->atttypid, BTREE_AM_OID))
      return false;
  }
  return is_key_of(query, columns);
}

bool can_follow_sources(Oid view, const Definition& definition) {
  const auto closes_cycle = [&](const Source& source) {
    return !path_between(source.relid, view).empty();
  };
  return !definition.refusal && definition.denied == nullptr && definition.unstable == nullptr &&
         !definition.has_foreign_table && std::ranges::none_of(definition.sources, closes_cycle);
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
  for (const Oid table : tables_with_id(parsed->id)) {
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
  const NameScope scope{owner_of_relation(relid), path != nullptr ? path : ""};
  Definition* definition = analyze_definition(relid, stated, scope, Calls::inlined);
  // Where a function's tables cannot be followed, it stays a call, and the view needs a schedule.
  if (!definition->inlined.empty() && !can_follow_sources(relid, *definition))
    definition = analyze_definition(relid, stated, scope, Calls::kept);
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

bool has_constraints_or_triggers(Oid table, const Query* query,
                                 const std::optional<Freezing>& freezing) {
  for (HeapTuple row :
       rows_with(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, table)) {
    if (form_of<FormData_pg_index>(row)->indisunique &&
        (query == nullptr || !is_guaranteed(row, query, freezing)))
      return true;
  }
  for (const auto* column : columns_of_relation(table)) {
    if (column->attisdropped) continue;
    if (get_typtype(column->atttypid) == TYPTYPE_DOMAIN ||
        (column->attnotnull && (query == nullptr || !is_never_null(query, column->attnum))))
      return true;
  }
  // The keys and NOT NULL constraints have been looked at.
  for (HeapTuple row : rows_with(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
                                 Anum_pg_constraint_conrelid, table)) {
    if (strchr("pun", form_of<FormData_pg_constraint>(row)->contype) == nullptr) return true;
  }
  return has_trigger(table, [](HeapTuple row, TupleDesc) {
    return !is_trigger_function(form_of<FormData_pg_trigger>(row)->tgfoid);
  });
}

}  // namespace livemv
