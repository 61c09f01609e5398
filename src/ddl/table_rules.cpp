#include "ddl/table_rules.hpp"
#include "analysis/definition/table_shape.hpp"
#include "capture/horizon.hpp"
#include "catalog/candidates.hpp"
#include "catalog/lineage.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/side_relation.hpp"
#include "catalog/statistics.hpp"
#include "pg/errors.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

// Refuses a deferred view upstream of the table. With one, a write could commit, and break a
// constraint only when a later fold arrives.
void require_prompt_upstream(Oid table, const Definition& definition, Set<Oid>& seen) {
  check_stack_depth();
  for (const Source& source : definition.sources) {
    const LiveView* upstream = find_live_view(source.relid);
    if (upstream == nullptr || upstream->can.mode == Maintenance::manual) continue;
    if (upstream->options.maintenance == Maintenance::deferred) {
      refuse_table(table,
                   psprintf("It has constraints or triggers, and reads %s, which is deferred.",
                            upstream->name),
                   "That view must be immediate.");
    }
    if (seen.insert(source.relid).second)
      require_prompt_upstream(table, *upstream->definition, seen);
  }
}

}  // namespace

void refuse_table(Oid table, const char* cause, const char* hint) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("table \"%s\" cannot be maintained", get_rel_name(table)), errdetail("%s", cause),
          errhint("%s", hint));
}

bool drop_orphaned_objects(Oid table) {
  const auto options = find_options_index(table);
  if (!options || OidIsValid(holder_of(table))) return false;
  if (options->enrollment.freezing && options->enrollment.pinned.empty()) return false;
  LockRelationOid(table, AccessExclusiveLock);
  drop_object(RelationRelationId, options->index);
  if (views_with_id(options->enrollment.id).empty()) forget_candidate(options->enrollment.id);
  forget_counters(table);
  drop_remains(table, options->enrollment.id, owner_of_relation(table));
  if (options->enrollment.freezing) store_freezing(table, *options->enrollment.freezing);
  return true;
}

void store_freezing(Oid table, const Freezing& freezing) {
  const auto stored = find_options_index(table);
  Enrollment enrollment = stored ? stored->enrollment : Enrollment{unused_id(), {}, {}};
  enrollment.freezing = freezing;
  store_enrollment(table, enrollment);
}

std::optional<Freezing> freezing_of(Oid table) {
  const auto stored = find_options_index(table);
  return stored ? stored->enrollment.freezing : std::nullopt;
}

void before_column_rename(const RenameStmt& rename) {
  const Oid table = RangeVarGetRelid(rename.relation, NoLock, true);
  if (!freezing_of(table) || !acts_as_owner(GetUserId(), table)) return;
  LockRelationOid(table, AccessExclusiveLock);
  std::optional<Freezing> freezing = freezing_of(table);
  if (!freezing || strcmp(freezing->column, rename.subname) != 0) return;
  freezing->column = rename.newname;
  store_freezing(table, *freezing);
}

void follow_table(Oid table, bool query_was_dropped, bool was_altered) {
  if (const auto freezing = freezing_of(table); freezing && was_altered)
    Horizon(table, *freezing).attno();  // the column must still be a time
  if (OidIsValid(holder_of(table))) {
    // It may have become a hypertable unseen, which is no reason to refuse DDL on its sources.
    if (was_altered || !is_kept_elsewhere(table)) require_maintainable(table);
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
    if (table == nullptr || !table->has_constraints) continue;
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

}  // namespace livemv
