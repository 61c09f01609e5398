// No command is understood here. The notes lead to the views that a command may have affected, each
// of those is analyzed again, and it is outdated if its fingerprint is no longer the one under
// which its rows were computed. For example, ALTER TABLE sales ATTACH PARTITION sales_june:
//   1. the hook notes `sales`, and pg_depend leads from there to the live view `daily`;
//   2. `daily` now reads sales_june too, which gets its triggers;
//   3. the set of tables is part of the fingerprint, so `daily` would be outdated, had
//      partitions.cpp not given it the rows of sales_june.
#include "ddl/follow.hpp"

#include "capture/feed.hpp"
#include "capture/freshness.hpp"
#include "capture/journal.hpp"
#include "capture/log_trim.hpp"
#include "capture/outdate.hpp"
#include "capture/own_changes.hpp"
#include "catalog/candidates.hpp"
#include "catalog/dependents.hpp"
#include "catalog/extension.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/settings.hpp"
#include "catalog/side_relation.hpp"
#include "catalog/statistics.hpp"
#include "catalog/triggers.hpp"
#include "catalog/wake.hpp"
#include "catalog/write_guard.hpp"
#include "ddl/ddl_events.hpp"
#include "ddl/guard.hpp"
#include "ddl/partitions.hpp"
#include "ddl/source_capture.hpp"
#include "ddl/table_rules.hpp"
#include "locking/fold_locks.hpp"
#include "locking/source_locks.hpp"
#include "locking/view_locks.hpp"
#include "maintain/maintain.hpp"
#include "pg/code_guard.hpp"
#include "pg/errors.hpp"
#include "pg/locks.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"

namespace livemv {

namespace {

void add_users(Oid catalog, Oid object, Set<Oid>& relations) {
  for (const Oid relid : relations_using(catalog, object)) relations.insert(relid);
}

Set<Oid> affected_views(const DdlEvents& notes) {
  Set<Oid> relations = notes.relations;
  for (const auto& [catalog, object] : notes.objects) {
    if (const Oid relid = relation_of(catalog, object); OidIsValid(relid)) {
      relations.insert(relid);
    } else if (catalog == ConstraintRelationId) {
      add_users(TypeRelationId, domain_of(object), relations);
    } else {
      add_users(catalog, object, relations);
    }
  }
  for (const Oid relid : notes.relations) {
    const Oid row_type = get_rel_type_id(relid);
    if (OidIsValid(row_type)) add_users(TypeRelationId, row_type, relations);
  }

  Set<Oid> views = notes.relinked;  // a maintained table may have become a child
  for (const Oid relid : relations) {
    if (can_be_live(get_rel_relkind(relid))) views.insert(defined_by(relid));
    for (const Oid view : materialized_views_over(relid)) views.insert(view);
  }
  return views;
}

// A rewrite can change values and leave the catalogs as they were, and whichever column it is for,
// it hides the table's rows from older snapshots.
bool reads_rewritten_table(const Definition& definition, const DdlEvents& notes) {
  return std::ranges::any_of(definition.relations,
                             [&](Oid relid) { return notes.rewritten.contains(relid); });
}

void follow_owner(const OptionsIndex& options) {
  const auto row = relation_row(options.view);
  if (row && views_with_id(options.enrollment.id).size() == 1) {
    const auto is_foreign = [&](Oid side) { return owner_of_relation(side) != row->relowner; };
    if (std::ranges::any_of(side_relations_of(options.enrollment.id), is_foreign)) {
      lock_tables_read_by(options.view, ShareLock);
    }
    secure_side_relations(options.enrollment.id, row->relowner);
  }
}

// Returns whether the view's storage changed, or should have.
bool repair(const LiveView& view, const DdlEvents& notes) {
  if (version_mismatch() != nullptr) return false;
  pin_new_settings(view);
  // Only a table that is new to the view gets triggers. Any other has had them dropped on purpose,
  // and each trigger that came back would cost a recomputation.
  const auto is_relinked = [&](Oid table) { return notes.relinked.contains(table); };
  const bool unchanged = recorded_fingerprint(view) == view.definition->fingerprint &&
                         std::ranges::none_of(view.definition->relations, is_relinked);
  install_capture(view, unchanged ? Repair::ordinary : Repair::missing);
  if (view.definition->refusal) return false;
  // Whoever holds the view may be waiting for this command's locks. Its next refresh can do this.
  bool changed = false;
  return !within_lock_timeout(10, [&] { changed = prepare_storage(view.relid); }) || changed;
}

// ENABLE TRIGGER ALL, as after a load of data, leaves triggers that a replica's writes do not fire.
void mend_ordinary_triggers(const LiveView& view, const DdlEvents& notes) {
  if (view.is_table() && notes.relations.contains(view.relid)) {
    install_write_guard(view.relid, Repair::ordinary);
  }
  for (const Oid table : view.definition->relations) {
    if (notes.relations.contains(table)) install_triggers(table, Repair::ordinary);
  }
}

// Writers that are under way capture only what the view read before.
void wait_out_writers(const LiveView& view, const DdlEvents& notes) {
  const Vector<Oid>& relations = view.definition->relations;
  const auto is_altered = [&](Oid function) {
    return notes.objects.contains({ProcedureRelationId, function});
  };
  if (std::ranges::any_of(relations, [&](Oid read) { return notes.redefined.contains(read); }) ||
      (!view.definition->inlined.empty() &&
       std::ranges::any_of(view.definition->functions, is_altered))) {
    lock_sources(view.relid, ShareRowExclusiveLock);
    return;
  }
  for (const Oid relid : relations) {
    if (notes.relinked.contains(relid)) LockRelationOid(relid, ShareRowExclusiveLock);
  }
}

bool is_marked(const LiveView& view) {
  const Journal journal(view, Access::peek);
  return journal.is_open() && journal.first(SnapshotSelf, EntryKind::marker);
}

// Triggers that were disabled while the library could not load have left no marker.
bool reads_reenabled_table(const LiveView& view, const DdlEvents& notes) {
  return !debt_to(view).refreshed_by &&
         std::ranges::any_of(view.definition->relations,
                             [&](Oid table) { return notes.reenabled.contains(table); });
}

const char* reason_to_outdate(const LiveView& view, const DdlEvents& notes) {
  if (view.problem != nullptr && !view.awaits_partition) return "DDL interrupted its maintenance";
  // This DDL may have ended a problem, and the commit then rebuilds the view.
  if (view.can.writers_fold && view.can.takes_changes && is_marked(view))
    return "its maintenance was interrupted";
  if (reads_reenabled_table(view, notes)) return "its triggers were disabled";
  if (view.is_table() && notes.rewritten.contains(view.relid)) return "DDL rewrote its rows";
  if (reads_rewritten_table(*view.definition, notes)) return "DDL rewrote a table that it reads";
  const auto recorded = recorded_fingerprint(view);
  if (!view.awaits_partition && recorded != view.definition->fingerprint &&
      !confirm_moved_tables(view))
    return "DDL changed what it reads";
  return nullptr;
}

void follow_view(Oid relid, const DdlEvents& notes) {
  Assert(is_code_guarded());
  const auto options = find_options_index(relid);
  if (!options) return;
  if (notes.relations.contains(relid)) follow_owner(*options);
  if (get_rel_relkind(relid) == RELKIND_RELATION) {
    const auto is_its_own = [&](const auto& object) {
      return relation_of(object.first, object.second) == relid;
    };
    follow_table(relid, notes.redefined.contains(relid),
                 notes.relations.contains(relid) || std::ranges::any_of(notes.objects, is_its_own));
  }
  const LiveView* view = find_live_view(relid);
  if (view == nullptr) return;
  // A view that is not running may be in the middle of a restore. Its next refresh revives it.
  if (view->can.is_sharded || (view->populated && lacks_capture(*view))) wake_worker();
  if (!view->can.is_running) return mend_ordinary_triggers(*view, notes);
  keep_feeders_prompt(*view);
  const auto is_its_constraint = [&](const auto& object) {
    return object.first != RewriteRelationId && relation_of(object.first, object.second) == relid;
  };
  if (view->has_constraints && options->enrollment.options.maintenance > Maintenance::immediate &&
      std::ranges::any_of(notes.objects, is_its_constraint)) {
    ereport(WARNING,
            errmsg("writers now wait for maintained table %s, and fail if it does", view->name),
            errdetail("It has a constraint that its query could break, and so is immediate."));
  }
  if (OidIsValid(view->feed) && notes.relations.contains(relid) &&
      (has_new_columns(*view) ||
       (view->is_table() && (notes.rewritten.contains(relid) || !is_write_guarded(relid))))) {
    lock_out_folds(relid);
    restart_feed(*view);
  }

  wait_out_writers(*view, notes);

  const char* reason = nullptr;
  const ErrorData* error = attempt([&] {
    view = find_live_view(relid);
    if (view == nullptr) return;
    if (repair(*view, notes)) reason = "DDL changed how it is kept";
    view = find_live_view(relid);
    if (view != nullptr && reason == nullptr) reason = reason_to_outdate(*view, notes);
  });
  view = find_live_view(relid);
  if (view == nullptr) return;
  if (error != nullptr) {
    ereport(WARNING, errmsg("live view %s could not follow this command", view->name),
            errdetail_log("%s", error->message),
            errhint("It is stale until REFRESH MATERIALIZED VIEW succeeds."));
    reason = "it could not follow DDL";
  }
  if (reason != nullptr) {
    CacheInvalidateRelcacheByRelid(relid);
    announce_to_sources(*view->definition);
    outdate(relid, reason);
  } else if (view->options.maintenance == Maintenance::deferred && is_marked(*view)) {
    // The worker looks only now and then at a view that had a problem.
    wake_worker();
  }
}

// Dropping a table's triggers takes ACCESS EXCLUSIVE. A table that keeps them is locked too: its
// writers will want a dropped view's journal at commit, and must be gone before this transaction
// locks that journal.
void lock_abandoned(const DdlEvents& notes) {
  if (notes.abandoned.empty()) return;
  lock_against_writers([&] {
    Vector<WantedLock> locks;
    for (const Oid table : notes.abandoned) {
      if (get_rel_relkind(table) != RELKIND_RELATION) continue;
      if (find_extension() && has_unused_triggers(table)) {
        locks.push_back({table, AccessExclusiveLock});
      } else if (!notes.gone.empty()) {
        locks.push_back({table, ShareLock});
      }
    }
    return locks;
  });
}

// Whole rows of a table cannot be read, even by ANALYZE, once a column has another type.
void drop_outdated_rows(const DdlEvents& notes) {
  if (notes.rewritten.empty()) return;
  for (const Oid table : notes.relations) {
    if (OidIsValid(table)) drop_side_relations_holding(table);
  }
}

void bury(const GoneView& gone) {
  const auto options = find_options_index(gone.relid);
  if (options && options->enrollment.id == gone.id) return;  // the drop was rolled back
  if (!options) forget_counters(gone.relid);
  if (find_extension() && views_with_id(gone.id).empty()) forget_candidate(gone.id);
  drop_remains(gone.relid, gone.id, gone.owner);
}

// The log may hold rows for views that are gone.
void free_log() {
  if (settings::preloaded() && settings::worker()) return wake_worker();
  CommandCounterIncrement();
  PushCopiedSnapshot(GetLatestSnapshot());
  sweep_log(Sweep::whole);
  PopActiveSnapshot();
}

void release(const Set<Oid>& tables, bool wait_for_lock) {
  for (const Oid table : tables) {
    if (!relation_row(table)) continue;
    CacheInvalidateRelcacheByRelid(table);
    with_borrowed_views([&] { release_triggers(table, wait_for_lock); });
  }
}

void follow(const DdlEvents& notes) {
  MemoryContext context = create_context(CurrentMemoryContext, "livemv DDL");
  with_snapshot([&] {
    const InContext in_scratch(context);
    CommandCounterIncrement();
    lock_abandoned(notes);
    if (find_extension()) {
      follow_arrivals();
      if (any_enrolled_view()) {
        drop_outdated_rows(notes);
        for (const Oid view : affected_views(notes)) {
          with_borrowed_views([&] { follow_view(view, notes); });
        }
      }
      release(notes.abandoned, true);
      release(notes.relinked, false);
    }
    for (const GoneView& gone : notes.gone) bury(gone);
    if (!notes.gone.empty()) free_log();
  });
  MemoryContextDelete(context);
  // The notes that were made meanwhile record only the work above.
  discard_ddl_events();
}

}  // namespace

void follow_ddl() {
  while (const DdlEvents* notes = take_ddl_events()) without_others_code([&] { follow(*notes); });
}

}  // namespace livemv
