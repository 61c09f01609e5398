// Each step is a transaction:
//   1. Create the successor, as a deferred live view that answers no query. Writers now log for it.
//   2. Fill it, and then give it copies of the view's indexes.
//   3. Fold what it has missed, until that is quick.
//   4. Lock the view and the sources, and fold once more. The view takes the successor's heap, rule
//      and indexes. Among those is the options index, whose id brings the side relations along.
// Only the first and the last keep anybody waiting, and they ask for their locks in short tries.
#include "commands/successor.hpp"

#include "analysis/definition/expand_views.hpp"
#include "capture/feed.hpp"
#include "capture/log_trim.hpp"
#include "capture/own_changes.hpp"
#include "catalog/candidates.hpp"
#include "catalog/extension.hpp"
#include "catalog/options_index.hpp"
#include "catalog/progress.hpp"
#include "catalog/side_relation.hpp"
#include "catalog/statistics.hpp"
#include "catalog/suspension.hpp"
#include "catalog/wake.hpp"
#include "commands/checks.hpp"
#include "commands/lifecycle.hpp"
#include "commands/new_rule.hpp"
#include "commands/redefine.hpp"
#include "commands/refresh.hpp"
#include "ddl/follow.hpp"
#include "ddl/source_capture.hpp"
#include "locking/fold_locks.hpp"
#include "locking/source_locks.hpp"
#include "locking/view_locks.hpp"
#include "maintain/commit/fold.hpp"
#include "pg/locks.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"
#include "pg/take_over.hpp"
#include "pg/view_rule.hpp"
#include "pg/view_text.hpp"

namespace livemv {
namespace {

constexpr const char* name_prefix = "livemv_next_";
constexpr int quick_fold_milliseconds = 50;
constexpr int most_catch_ups = 10;

const char* name_for(Oid original) { return psprintf("%s%u", name_prefix, original); }

void drop_successor(Oid successor) {
  lock_to_release({successor});
  if (relation_row(successor)) drop_object(RelationRelationId, successor);
  follow_ddl();
}

Oid create_beside(Oid view, const Query* query) {
  const Oid store = find_extension().value_or(Extension{}).store;
  if (const Oid left = get_relname_relid(name_for(view), store); OidIsValid(left))
    drop_successor(left);
  const Oid successor =
      define_materialized_view(name_for(view), store, owner_of_relation(view), query, view);
  const ObjectAddress dependent{RelationRelationId, successor, 0};
  const ObjectAddress referenced{RelationRelationId, view, 0};
  recordDependencyOn(&dependent, &referenced, DEPENDENCY_AUTO);
  CommandCounterIncrement();
  return successor;
}

class Redefinition {
 public:
  explicit Redefinition(Oid view) : view_(view) {}

  void run(Query* query) {
    start(query);
    step([&] { refresh_as_owner(successor_, Method::swap); });
    step([&] { copy_indexes(); });
    for (bool done = false; !done;) {
      catch_up();
      step([&] { done = try_to_switch(); });
      if (!done) sleep_for(pause_milliseconds);
    }
    for_each_lock(UnlockRelationIdForSession);
  }

 private:
  void start(Query* query) {
    const Definition* definition = check_new_query(view_, query);
    std::optional<OptionsIndex> stored = find_options_index(view_);
    if (stored && definition != nullptr)
      require_acceptable(view_, *definition, stored->enrollment.options);
    successor_ = create_beside(view_, query);
    if (stored && definition != nullptr) {
      Options& options = stored->enrollment.options;
      if (options.maintenance != Maintenance::manual && definition->unstable == nullptr &&
          !definition->has_foreign_table)
        options.maintenance = Maintenance::deferred;
      options.rewrite = false;
      options.keep_changes.reset();
      stored->enrollment.id = unused_id();
      store_enrollment(successor_, stored->enrollment);
      start_following(successor_, {});
    }
    wake_worker();  // it looks after the successor if this connection ends
    for_each_lock(LockRelationIdForSession);
  }

  void for_each_lock(void (*act)(LockRelId*, LOCKMODE)) const {
    LockRelId view{view_, MyDatabaseId};
    LockRelId successor{successor_, MyDatabaseId};
    act(&view, ShareUpdateExclusiveLock);
    act(&successor, ExclusiveLock);
  }

  // Commits what came before. After an error or a cancel the successor is dropped here if its
  // sources are free, and otherwise by the background worker.
  void step(FunctionRef<void()> work) {
    commit_and_go_on();
    ErrorData* error =
        attempt_catching_cancel([&] { with_progress(view_, Command::refresh, work); });
    if (error == nullptr) return;
    commit_and_go_on();
    within_lock_timeout(queue_milliseconds, [&] { drop_successor(successor_); });
    commit_and_go_on();
    ReThrowError(error);
  }

  void copy_indexes() {
    const ColumnChanges changes(columns_of_view(view_), columns_of_view(successor_));
    for (const Oid index : indexes_of(view_)) {
      if (view_served_by(index) || !get_index_isvalid(index) || !outlasts(index, changes)) continue;
      // An error names the index, so it has its own name if that is free.
      const bool is_taken =
          OidIsValid(get_relname_relid(get_rel_name(index), get_rel_namespace(successor_)));
      originals_[copy_index(index, successor_, is_taken ? name_for(index) : get_rel_name(index))] =
          index;
    }
  }

  // A view that follows a schedule has the rows of its one computation.
  void fold_successor() const {
    const LiveView* live = find_live_view(successor_);
    if (live != nullptr && live->can.takes_changes)
      refresh_as_owner(successor_, Method::incremental);
  }

  void catch_up() {
    step([&] {
      LOCKTAG tag;
      SET_LOCKTAG_RELATION(tag, MyDatabaseId, view_);
      WaitForLockers(tag, AccessExclusiveLock, false);
      for (const Oid relid : {view_, successor_}) {
        if (const LiveView* live = find_live_view(relid)) wait_for_writers(*live->definition);
      }
    });
    for (int round = 0; round < most_catch_ups; ++round) {
      const TimestampTz began = GetCurrentTimestamp();
      step([&] { fold_successor(); });
      if (!TimestampDifferenceExceeds(began, GetCurrentTimestamp(), quick_fold_milliseconds))
        return;
    }
  }

  bool try_to_switch() {
    return within_lock_timeout(queue_milliseconds, [&] {
      Query* query = without_rule_entries(stored_query(successor_));
      lock_to_redefine(view_, AccessExclusiveLock, [&] { return check_new_query(view_, query); });
      lock_for_new_rule(view_);
      lock_for_new_rule(successor_);
      if (find_suspension(view_) || find_suspension(successor_)) {
        ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
                errmsg("a source of \"%s\" was suspended while the view was being redefined",
                       get_rel_name(view_)));
      }
      fold_successor();
      const Set<Oid> read_before = tables_read_by(view_);
      take_over(query);
      outdate_readers(view_);
      follow_redefinition(view_, read_before);
      mark_outdated_views();
    });
  }

  void take_over(const Query* query) {
    const std::optional<OptionsIndex> old = find_options_index(view_);
    const bool is_candidate = old && withdraw_candidate(require_live_view(view_));
    Map<Oid, const char*> names;
    for (const Oid index : indexes_of(successor_))
      names[index] = get_rel_name(originals_.contains(index) ? originals_[index] : index);
    for (const Oid index : indexes_of(view_)) drop_object(RelationRelationId, index);

    exchange_heaps(view_, successor_);
    replace_rule(view_, query, columns_of_view(successor_), Heap::fitting);
    for (const auto& [index, name] : names) move_index(index, view_, name);
    drop_object(RelationRelationId, successor_);
    rename_toast(view_);
    forget_counters(successor_);
    if (old) go_on_following(old->enrollment.options, is_candidate);
  }

  // The log's rows for the old definition name this view too, and must not be folded again.
  void go_on_following(const Options& options, bool is_candidate) const {
    Enrollment enrollment = find_options_index(view_).value_or(OptionsIndex{}).enrollment;
    enrollment.options = options;
    store_enrollment(view_, enrollment);
    prepare_feed(require_live_view(view_));
    const LiveView& live = require_live_view(view_);
    lock_for_refresh(view_);
    start_feed_if_empty(live);
    push_latest_snapshot();
    pass_log(live, Journal(live, Access::write));
    PopActiveSnapshot();
    amend_debt(view_, [](Debt& debt) { debt.new_generation = true; });
    announce_to_sources(*live.definition);
    announce_candidate(live);
    if (!is_candidate) withdraw_candidate(live);
    wake_worker();
  }

  Oid view_;
  Oid successor_ = InvalidOid;
  Map<Oid, Oid> originals_;  // of the successor's indexes
};

}  // namespace

void redefine_concurrently(Oid view, const char* text) {
  lock_own_definition(view);
  Query* query = parse_view_query(text);
  // There is nothing to compute.
  if (!is_populated(view) || find_suspension(view)) return redefine(view, text);
  SPI_connect_ext(SPI_OPT_NONATOMIC);
  Redefinition(view).run(query);
  commit_and_go_on();
  SPI_finish();
}

// One that is not populated is in the middle of a restore.
bool drop_abandoned_successors() {
  Vector<Oid> successors;
  const Oid store = find_extension().value_or(Extension{}).store;
  scan_relations_named(name_prefix, [&](const FormData_pg_class& row) {
    if (row.relnamespace == store && row.relkind == RELKIND_MATVIEW && row.relispopulated)
      successors.push_back(row.oid);
  });
  bool is_any_left = false;
  for (const Oid successor : successors) {
    if (ConditionalLockRelationOid(successor, RowExclusiveLock)) {
      drop_successor(successor);
    } else {
      is_any_left = true;
    }
  }
  return is_any_left;
}

}  // namespace livemv
