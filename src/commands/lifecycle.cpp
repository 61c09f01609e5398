// Enabling a view has three steps. `enroll` validates the definition, stores the options index,
// waits out the sources' writers, and installs the triggers and the journal. prepare_storage then
// makes the side relations, and a refresh brings the rows up to date.
//
// enable_concurrently commits after the first step, with a marker in the journal, so that writers
// do not wait for the others. `revive` repeats the steps that a restore has left undone.
#include "commands/lifecycle.hpp"

#include "capture/feed.hpp"
#include "capture/freshness.hpp"
#include "capture/horizon.hpp"
#include "capture/journal.hpp"
#include "capture/own_changes.hpp"
#include "catalog/candidates.hpp"
#include "catalog/extension.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/progress.hpp"
#include "catalog/settings.hpp"
#include "catalog/side_relation.hpp"
#include "catalog/statistics.hpp"
#include "catalog/suspension.hpp"
#include "catalog/triggers.hpp"
#include "catalog/wake.hpp"
#include "catalog/write_guard.hpp"
#include "commands/checks.hpp"
#include "commands/limits.hpp"
#include "ddl/ddl_events.hpp"
#include "ddl/follow.hpp"
#include "ddl/source_capture.hpp"
#include "ddl/table_load.hpp"
#include "ddl/table_rules.hpp"
#include "locking/fold_locks.hpp"
#include "locking/refresh_locks.hpp"
#include "locking/source_locks.hpp"
#include "locking/view_locks.hpp"
#include "maintain/maintain.hpp"
#include "pg/locks.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

// Turns a reason into a sentence that can be a DETAIL.
const char* as_sentence(const char* reason) {
  char* sentence = psprintf("%s%s", reason, std::string_view(reason).ends_with('.') ? "" : ".");
  sentence[0] = static_cast<char>(pg_ascii_toupper(sentence[0]));
  return sentence;
}

void refuse(Oid view, const char* cause, const char* hint) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          get_rel_relkind(view) == RELKIND_MATVIEW
              ? errmsg("materialized view \"%s\" cannot be live", get_rel_name(view))
              : errmsg("table \"%s\" cannot be maintained", get_rel_name(view)),
          errdetail("%s", cause), hint != nullptr ? errhint("%s", hint) : 0);
}

void require_schedule(Oid view, const Definition& definition, const Options& options) {
  if (definition.unstable == nullptr || is_suspended(definition)) return;
  if (definition.is_volatile ? allows_volatile(options) : options.refresh_every.has_value()) return;
  const char* hint = definition.is_volatile
                         ? "Give it maintenance => 'manual', or 'auto' with refresh_every"
                         : "Set refresh_every to have it recomputed on a schedule";
  refuse(
      view,
      psprintf(definition.is_volatile ? "Its result can differ each time it is computed: %s."
                                      : "Its result can change with no write: %s.",
               definition.unstable),
      psprintf("%s, or move that part of the definition into the queries that read the view.%s%s",
               hint, definition.remedy != nullptr ? " " : "",
               definition.remedy != nullptr ? definition.remedy : ""));
}

// Refuses a view that passes a limit. Its enrollment and its rule must be stored already.
void require_room(const LiveView& view) {
  if (const auto refusal = passed_limit(view)) refuse(view.relid, refusal->cause, refusal->hint);
}

// Who pays for a dear fold, and what to do about it.
const char* hint_for_dear_writes(const LiveView& view, const WriteEstimate& rows) {
  const char* mode =
      "Writers leave what is dear to the background worker, but reads of the view "
      "pay for it until the worker is done.";
  if (must_keep_up(view)) {
    mode = "Writers wait for that, because a table with constraints or triggers must keep up.";
  } else if (view.can.mode == Maintenance::immediate) {
    mode = settings::preloaded()
               ? "Writers wait for that. With maintenance => 'auto', the background worker takes "
                 "what is dear."
               : "Writers wait for that, because no background worker runs.";
  } else if (view.can.mode == Maintenance::deferred) {
    mode = "The background worker does that, but reads of the view pay for it until it is done.";
  }
  if (rows.helpful_indexes.empty()) return mode;
  return psprintf("%s An index would help: %s.", mode, rows.helpful_indexes.front());
}

void warn_of_dear_writes(const LiveView& view) {
  const Vector<Strategy> strategies = estimate_strategies(*view.definition);
  const auto dearest = std::ranges::max_element(strategies, {}, [](const Strategy& one) {
    return std::pair(one.rows.worst, one.rows.typical);
  });
  if (dearest == strategies.end() || dearest->rows.worst <= many_rows_per_write) return;
  ereport(
      WARNING,
      errmsg("one write to \"%s\" may read many rows to maintain live view \"%s\"",
             get_rel_name(dearest->source), get_rel_name(view.relid)),
      errdetail("A changed row reads about %.0f rows, and %.0f at worst. The strategy is %s: %s.",
                dearest->rows.typical, dearest->rows.worst, dearest->name, dearest->reason),
      errhint("%s", hint_for_dear_writes(view, dearest->rows)));
}

// Writers take turns at the fold lock. That costs little unless commits are slow or writers are
// many, so only then is there a warning.
void warn_of_turns(const LiveView& view, int writers) {
  const bool waits_for_standby =
      synchronous_commit > SYNCHRONOUS_COMMIT_LOCAL_FLUSH &&
      *GetConfigOption("synchronous_standby_names", false, false) != '\0';
  if (!waits_for_standby && writers < 3) return;
  ereport(WARNING,
          errmsg("commits that change live view \"%s\" will take turns", get_rel_name(view.relid)),
          waits_for_standby
              ? errdetail("Each holds the view's lock while it waits for a synchronous standby.")
              : errdetail("%d transactions were writing to one of its sources at once.", writers),
          errhint("With maintenance => 'auto', writers do not wait for each other."));
}

void warn_of_costs(const LiveView& view, int writers) {
  if (!view.can.follows_writes) return;
  if (view.can.mode != Maintenance::manual) warn_of_dear_writes(view);
  if (view.options.maintenance == Maintenance::immediate && !view.has_constraints)
    warn_of_turns(view, writers);
}

void warn_of_trouble(const LiveView& view) {
  if (!settings::preloaded()) {
    ereport(WARNING, errmsg("livemv is not in shared_preload_libraries"),
            errdetail("A connection that has not loaded it rewrites no query and reads stored rows "
                      "as they are, and no background worker runs."),
            errhint("Add livemv to shared_preload_libraries, and restart the server."));
  }
  if (view.problem != nullptr) {
    ereport(WARNING,
            errmsg("live view \"%s\" stays stale: %s", get_rel_name(view.relid), view.problem));
  }
}

// Takes the locks in short tries, so that writers never queue for long behind a slow one.
void lock_sources_politely(Oid view) {
  for (;;) {
    wait_for_writers(*analyze_view(view));
    const auto lock = [&] { lock_sources(view, ShareRowExclusiveLock); };
    if (within_lock_timeout(queue_milliseconds, lock)) return;
    sleep_for(pause_milliseconds);
  }
}

// Stores the options and installs the triggers. `lock` waits out the sources' writers. Returns
// whether changes may have gone unseen until now.
bool enroll(Oid view, std::span<const OptionChange> changes, FunctionRef<void()> lock,
            bool new_query = false) {
  lock_own_view(view, ExclusiveLock);
  const auto stored = find_options_index(view);
  Enrollment enrollment = stored ? stored->enrollment : Enrollment{unused_id(), {}, {}};
  enrollment.options = with_changes(enrollment.options, changes);
  const bool new_mode = !stored || new_query ||
                        stored->enrollment.options.maintenance != enrollment.options.maintenance;
  if (stored && stored->enrollment.options.maintenance != enrollment.options.maintenance &&
      enrollment.options.maintenance > Maintenance::immediate &&
      require_live_view(view).has_constraints) {
    refuse(view, "A table with constraints or triggers is folded by every writer.",
           "Leave its maintenance immediate, or drop those.");
  }

  const auto record = [&] {
    const Definition& definition = *analyze_view(view);
    require_acceptable(view, definition, enrollment.options);
    if (!stored || !OidIsValid(require_live_view(view).journal) || lacks_triggers(definition)) {
      require_trigger_rights(definition, owner_of_relation(view));
    }
    pin_settings(enrollment, definition);
    store_enrollment(view, enrollment);
  };
  record();
  if (!stored || new_query) require_room(require_live_view(view));
  require_prompt_feeders(require_live_view(view));
  const int writers = count_writers(*require_live_view(view).definition);
  lock();
  record();  // the definition may have changed during the wait
  if (!stored) forget_counters(view);

  const bool had_problem = require_live_view(view).problem != nullptr;
  install_capture(require_live_view(view), Repair::disabled);
  announce_to_sources(*require_live_view(view).definition);
  const bool new_journal = create_journal(require_live_view(view));
  prepare_feed(require_live_view(view));
  start_feed_if_empty(require_live_view(view));

  const LiveView& live = require_live_view(view);
  readmit_candidate(live);
  announce_candidate(live);
  wake_worker();
  // Nobody looks in the log for such a view, which may have rows there, in any snapshot.
  const bool leaves_log = stored && new_mode && !live.can.takes_changes;
  if (leaves_log) amend_debt(view, [](Debt& debt) { debt.new_generation = true; });
  if (new_mode) warn_of_costs(live, writers);
  warn_of_trouble(live);
  return had_problem || new_journal || leaves_log;
}

uint64 bring_up_to_date(Oid view, bool must_recompute) {
  if (!must_recompute) {
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    const Standing standing = freshness(require_live_view(view), snapshot).standing;
    UnregisterSnapshot(snapshot);
    if (standing == Standing::fresh) return 0;
  }
  return refresh_live_view(view, must_recompute ? Method::merge : Method::incremental)
      .counts.inserted;
}

bool is_following(const LiveView& view) {
  return view.can.is_running && !lacks_triggers(*view.definition) &&
         (!view.is_table() || is_write_guarded(view.relid));
}

// The list includes the locks of the refresh that follows, because a parallel restore revives a
// whole chain of views at once.
Vector<WantedLock> locks_to_revive(const LiveView& view) {
  Vector<WantedLock> locks;
  if (!OidIsValid(view.journal)) require_trigger_rights(*view.definition, view.owner);
  if (!is_following(view)) {
    const LOCKMODE mode = lacks_triggers(*view.definition) ? ShareRowExclusiveLock : ShareLock;
    want_sources(*analyze_view(view.relid), mode, locks);
  }
  want_refresh(view, view.populated ? ExclusiveLock : AccessExclusiveLock, locks);
  return locks;
}

// Storage may take long to build. Until it is there, nothing may fold into it.
void leave_storage_to_refresh(const LiveView& view) {
  const Journal journal(view, Access::write);
  if (journal.is_open()) journal.mark("it is being enabled");
}

}  // namespace

void require_acceptable(Oid view, const Definition& definition, const Options& options) {
  if (const char* mismatch = version_mismatch()) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("%s", mismatch),
            errhint("Run ALTER EXTENSION livemv UPDATE."));
  }
  if (definition.refusal) refuse(view, definition.refusal->cause, definition.refusal->hint);
  require_schedule(view, definition, options);
  if (definition.denied != nullptr) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied to compute %s \"%s\"",
                   get_rel_relkind(view) == RELKIND_MATVIEW ? "materialized view" : "table",
                   get_rel_name(view)),
            errdetail("%s", as_sentence(definition.denied)));
  }
}

void mark_outdated_views() {
  for (const Oid relid : creditors()) {
    const LiveView* view = find_live_view(relid);
    if (view == nullptr || must_keep_up(*view)) continue;
    const char* reason = debt_to(*view).must_recompute;
    const Journal journal(*view, Access::write);
    if (reason == nullptr || !journal.is_open()) continue;
    journal.mark(reason);
    settle_changes(relid);
  }
}

uint64 enable_view(Oid view, std::span<const OptionChange> changes, Population population) {
  uint64 rows = 0;
  with_progress(view, Command::enable, [&] {
    const bool unfit = enroll(view, changes, [&] { lock_sources(view, ShareRowExclusiveLock); });
    const bool must_recompute = prepare_storage(view) || unfit;
    if (population == Population::leave && !require_live_view(view).populated) return;
    rows = bring_up_to_date(view, must_recompute);
  });
  return rows;
}

void enable_table(Oid table, const Enrollment& enrollment, std::span<const OptionChange> changes) {
  store_enrollment(table, enrollment);
  enroll(
      table, changes, [&] { lock_sources(table, ShareRowExclusiveLock); }, true);
  if (std::optional<Horizon> horizon = Horizon::of(require_live_view(table))) {
    horizon->excuse_differences();
    horizon->record(require_live_view(table));
  }
  bring_up_to_date(table, true);
}

void alter_options(Oid view, std::span<const OptionChange> changes) {
  lock_own_view(view, ShareUpdateExclusiveLock);
  auto stored = find_options_index(view);
  const Options options = with_changes(stored ? stored->enrollment.options : Options{}, changes);
  const Options& old = stored ? stored->enrollment.options : options;
  // A schedule decides the mode of an `auto` view that does not follow writes.
  if (!stored || options.maintenance != old.maintenance ||
      options.keep_changes.has_value() != old.keep_changes.has_value() ||
      (options.refresh_every.has_value() != old.refresh_every.has_value() &&
       !require_live_view(view).can.follows_writes)) {
    enable_view(view, changes, Population::leave);
  } else if (options != stored->enrollment.options) {
    require_schedule(view, *require_live_view(view).definition, options);
    stored->enrollment.options = options;
    store_enrollment(view, stored->enrollment);
    readmit_candidate(require_live_view(view));
    announce_candidate(require_live_view(view));
    wake_worker();
  }
}

void start_following(Oid view, std::span<const OptionChange> changes) {
  lock_own_view(view, ExclusiveLock);
  if (!relation_row(view).value_or(FormData_pg_class{}).relispopulated) {
    ereport(
        ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
        errmsg("materialized view \"%s\" cannot be enabled concurrently when it is not populated",
               get_rel_name(view)),
        errhint("Run REFRESH MATERIALIZED VIEW first, or call livemv.enable()."));
  }
  follow_ddl();
  const auto before = find_options_index(view);
  const bool unfit = enroll(view, changes, [&] {
    with_progress(view, Command::enable, [&] { lock_sources_politely(view); });
  });
  const LiveView& live = require_live_view(view);
  if (unfit || !before || before->enrollment.options.maintenance != live.options.maintenance)
    leave_storage_to_refresh(live);
  mark_outdated_views();
  discard_ddl_events();
}

void restore_capture_of(Oid view) {
  if (!OidIsValid(require_live_view(view).journal)) claim_id(view);
  LockRelationOid(view, ShareUpdateExclusiveLock);
  require_trigger_rights(*require_live_view(view).definition, GetUserId());
  lock_sources(view, ShareRowExclusiveLock);
  pin_new_settings(require_live_view(view));
  install_capture(require_live_view(view), Repair::missing);
  announce_to_sources(*require_live_view(view).definition);
  create_journal(require_live_view(view));
  announce_candidate(require_live_view(view));
  leave_storage_to_refresh(require_live_view(view));
  mark_outdated_views();
  discard_ddl_events();
}

void catch_up_view(Oid view) {
  lock_own_view(view, ExclusiveLock);
  bring_up_to_date(view, false);
}

void follow_new_definition(Oid view) {
  const Definition& definition = *analyze_view(view);
  require_acceptable(view, definition, require_live_view(view).options);
  require_room(require_live_view(view));
  lock_sources(view, ShareRowExclusiveLock);
  pin_new_settings(require_live_view(view));
  install_capture(require_live_view(view), Repair::missing);
  announce_to_sources(*require_live_view(view).definition);
  wake_worker();
  warn_of_costs(require_live_view(view), 0);
  warn_of_trouble(require_live_view(view));
}

bool disable_view(Oid view) {
  require_own_view(view);
  // The stored rows of a sharded view are those of its last refresh.
  if (const LiveView* live = find_live_view(view); live != nullptr && live->can.is_sharded)
    attempt([&] { refresh_live_view(view, Method::merge); });
  lock_to_release({view});
  require_own_view(view);
  const auto options = find_options_index(view);
  if (!options) return false;

  require_not_in_use(view, "disable");
  ddl_events().abandoned.merge(tables_read_by(view));
  drop_object(RelationRelationId, options->index);
  follow_ddl();
  return true;
}

void revive(Oid view) {
  const LiveView* live = find_live_view(view);
  if (live == nullptr || version_mismatch() != nullptr) return;
  if (live->can.is_running && live->problem == nullptr) return;

  if (!is_following(*live)) wait_for_writers_of_read_sources(view);
  lock_against_writers([&] { return locks_to_revive(require_live_view(view)); });
  pin_new_settings(require_live_view(view));
  if (is_following(require_live_view(view))) return;

  if (!OidIsValid(require_live_view(view).journal)) claim_id(view);
  live = &require_live_view(view);
  secure_side_relations(live->id, live->owner);
  install_capture(*live, Repair::missing);
  announce_to_sources(*live->definition);
  prepare_storage(view);
  live = &require_live_view(view);
  // A view with no recorded fingerprint has never run in this database.
  if (!recorded_fingerprint(*live)) announce_candidate(*live);
  wake_worker();
}

void claim_id(Oid view) {
  auto stored = find_options_index(view);
  const auto row = relation_row(view);
  if (!stored || !row) return;
  Enrollment& enrollment = stored->enrollment;
  if (row->relkind == RELKIND_RELATION) expect_load_if_empty(view, enrollment);

  const auto is_foreign = [&](Oid side) { return owner_of_relation(side) != row->relowner; };
  const Vector<Oid> sides = side_relations_of(enrollment.id);
  const bool shared = views_with_id(enrollment.id).size() > 1;
  if (!shared && std::ranges::none_of(sides, is_foreign)) {
    if (!row->relispopulated || row->relkind == RELKIND_RELATION) return;
    // Nothing has followed this view's sources, whatever a journal of that name says.
    for (const Oid side : sides) drop_object(RelationRelationId, side, DROP_CASCADE);
    return;
  }
  enrollment.id = unused_id();
  store_enrollment(view, enrollment);
}

}  // namespace livemv
