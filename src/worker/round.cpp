// One pass of a worker over its database's views. No view's failure or lock holds up the others.
#include "worker/round.hpp"

#include "capture/feed.hpp"
#include "capture/log_trim.hpp"
#include "capture/log_writer.hpp"
#include "catalog/extension.hpp"
#include "catalog/pace.hpp"
#include "catalog/progress.hpp"
#include "catalog/settings.hpp"
#include "catalog/statistics.hpp"
#include "commands/lifecycle.hpp"
#include "commands/successor.hpp"
#include "ddl/source_capture.hpp"
#include "ddl/unseen_writes.hpp"
#include "maintain/maintain.hpp"
#include "pg/code_guard.hpp"
#include "pg/locks.hpp"
#include "pg/scoped.hpp"
#include "shards/coordinator.hpp"
#include "worker/backoff.hpp"
#include "worker/schedule.hpp"

namespace livemv {
namespace {

// For what can end with no wakeup: a lock, a problem such as a lost right, a prepared transaction
// that logical replication commits.
constexpr int64 recheck_lock = USECS_PER_SEC;
constexpr int64 recheck_clock = USECS_PER_SEC;
constexpr int64 recheck_prepared = 10 * USECS_PER_SEC;
constexpr int64 recheck_problem = USECS_PER_MINUTE;

TimestampTz from_now(int64 interval) { return GetCurrentTimestamp() + interval; }

void add_with_upstream(const LiveView& view, Set<Oid>& views) {
  check_stack_depth();
  if (!views.insert(view.relid).second) return;
  for (const Oid relid : view.upstream) {
    if (const LiveView* upstream = find_live_view(relid)) add_with_upstream(*upstream, views);
  }
}

// A command that holds a source may be about to ask for the view. It would give way, but a
// bystander that looks for a deadlock just then becomes its victim.
bool try_lock_sources(const Set<Oid>& views) {
  List* sources = NIL;
  for (const Oid relid : views) {
    const LiveView* view = find_live_view(relid);
    if (view == nullptr) continue;
    for (const Source& source : view->definition->sources)
      sources = lappend_oid(sources, source.relid);
  }
  return try_lock(sources);
}

// One view's turn in a round.
class Turn {
 public:
  Turn(Oid relid, bool restores) : relid_(relid), restores_(restores) {}

  // Returns when the view is next due.
  TimestampTz take() {
    const ErrorData* error =
        try_transaction([&] { restores_ ? restore_capture() : refresh_if_due(); });
    if (error == nullptr && restores_ && due_ == began_)
      error = try_transaction([&] { refresh_if_due(); });
    if (error == nullptr && refreshed_) error = try_transaction([&] { check_outcome(); });
    if (error != nullptr) fail(error);
    roster::unclaim();
    return due_;
  }

  bool refreshed() const { return refreshed_; }
  int64 spent() const { return GetCurrentTimestamp() - began_; }

 private:
  // Null, with `due_` set, if there is nothing that the worker can do for it now. The lock
  // keeps the view populated, so that its refresh never swaps.
  const LiveView* open() {
    due_ = roster::never;
    if (!ConditionalLockRelationOid(relid_, AccessShareLock)) {
      due_ = from_now(recheck_lock);
      return nullptr;
    }
    const LiveView* view = find_live_view(relid_);
    if (view == nullptr || !view->populated || !view->can.worker_folds) return nullptr;
    if (view->problem == nullptr && OidIsValid(view->journal)) return view;
    due_ = from_now(recheck_problem);
    return nullptr;
  }

  // A view whose rows the clock leaves alone is only read, and the longer that lasts the less
  // often.
  TimestampTz next_tick(const LiveView& view, const Duty& duty) const {
    const TimestampTz earliest = std::max(duty.tick, worker_rests_until(relid_));
    if (earliest > began_) return earliest;
    if (exact_freshness(view, GetActiveSnapshot()).standing != Standing::fresh) return began_;
    return from_now(std::clamp((began_ - duty.tick) / 16, recheck_clock, 5 * recheck_clock));
  }

  // It commits before the refresh, since it keeps the sources' writers waiting. The worker lends
  // nobody its right to put triggers on a table.
  void restore_capture() {
    due_ = std::max(began_, backoff::retry_at(relid_));
    if (due_ > began_) return;
    LockRelationOid(relid_, AccessShareLock);
    const LiveView* view = find_live_view(relid_);
    if (view == nullptr || !view->populated || !lacks_capture(*view)) return;
    as_role(view->owner, [&] { restore_capture_of(relid_); });
  }

  void refresh_if_due() {
    const LiveView* view = open();
    if (view == nullptr) return;
    const Duty duty = duty_to(*view, GetActiveSnapshot());
    const bool only_ticks = duty.due > began_;
    due_ = only_ticks ? std::min(duty.due, next_tick(*view, duty)) : duty.due;
    if (due_ > began_) backoff::forget(relid_);
    if (duty.due == roster::never && trails_log(*view)) due_ = began_;
    if (due_ <= began_)
      due_ = std::max({due_, backoff::retry_at(relid_), worker_rests_until(relid_)});
    if (due_ > began_) return;

    Set<Oid> needed;
    add_with_upstream(*view, needed);
    // To wait here would deadlock with a swap, which waits for the lock that open() took.
    if (!ConditionalLockRelationOid(relid_, RowExclusiveLock) || !roster::claim(relid_, needed)) {
      due_ = from_now(recheck_lock);
      return;
    }
    if (!try_lock_sources(needed)) {
      due_ = backoff::note_busy(relid_);
      return;
    }
    pgstat_report_activity(STATE_RUNNING, psprintf("livemv: refreshing %s", view->name));
    const auto changes = static_cast<int64>(pending_totals(relid_).changes);
    const std::optional<uint64> recomputations = counted(relid_, Counter::recomputations);
    const Method method = has_outgrown_sources(*view) ? Method::merge : Method::incremental;
    with_progress(relid_, Command::catch_up, [&] { refresh_live_view(relid_, method); });
    // A fold that is long only for its many changes earns no rest, or the log would keep growing.
    const int64 spent = GetCurrentTimestamp() - began_;
    const bool recomputed = counted(relid_, Counter::recomputations) != recomputations;
    if (!view->options.refresh_every &&
        spent > settings::allowance() * (recomputed ? 10 : 10 + changes))
      rest_worker(relid_, only_ticks && duty.tick <= began_ ? 5 * spent : spent);
    Assert(!holds_lock(relid_, AccessExclusiveLock));
    refreshed_ = true;
  }

  // A refresh cannot clear a marker that a long transaction holds. Repeating it at once is futile.
  void check_outcome() {
    const LiveView* view = open();
    if (view == nullptr) return;
    const Duty duty = duty_to(*view, GetActiveSnapshot());
    due_ = duty.due;
    if (due_ <= began_ && duty.own.standing == Standing::stale && duty.own.since < began_) {
      due_ = backoff::note_failure(relid_, GetCurrentTimestamp() - began_);
    } else {
      due_ = std::min(due_, duty.tick);
      backoff::forget(relid_);
    }
  }

  void fail(const ErrorData* error) {
    if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
        error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED) {
      due_ = backoff::note_busy(relid_);
      return;
    }
    const int64 spent = GetCurrentTimestamp() - began_;
    due_ = backoff::note_failure(relid_, spent);
    const ErrorData* second = try_transaction([&] {
      const LiveView* view =
          ConditionalLockRelationOid(relid_, AccessShareLock) ? find_live_view(relid_) : nullptr;
      log_failure(error, psprintf("refresh %s", view != nullptr ? view->name : "a view"));
      if (view != nullptr) record_failure(*view, error->message);
    });
    if (second != nullptr) log_failure(second, "record a failure");
  }

  Oid relid_;
  bool restores_;
  TimestampTz began_ = GetCurrentTimestamp();
  TimestampTz due_ = roster::never;
  bool refreshed_ = false;
};

// Announces a feed that has moved, and trims it. Returns when it next needs that.
TimestampTz tend_feed(Oid relid) {
  TimestampTz due = from_now(recheck_lock);
  std::optional<int64> position;
  const ErrorData* error = try_transaction([&] {
    if (!ConditionalLockRelationOid(relid, AccessShareLock)) return;
    const LiveView* view = find_live_view(relid);
    if (view != nullptr && OidIsValid(view->feed)) {
      position = feed_position(*view, GetActiveSnapshot());
      if (position && counted(relid, Counter::announced_position) != *position)
        Async_Notify("livemv_feed", view->name);
    }
    due = std::max(due, position ? trim_feed(*view).value_or(roster::never) : roster::never);
  });
  if (error == nullptr && position) set_counter(relid, Counter::announced_position, *position);
  if (error != nullptr && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
    log_failure(error, "tend a feed");
  return due;
}

// An extension may load its library only at a process's first parse analysis after it was created.
// TimescaleDB does, and until then a query skips its compressed rows.
void analyze_a_query() {
  constexpr const char* text = "SELECT";
  parse_analyze_fixedparams(linitial_node(RawStmt, raw_parser(text, RAW_PARSE_DEFAULT)), text,
                            nullptr, 0, nullptr);
  notice_unseen_writes();
}

bool has_prepared_transactions() {
  if (max_prepared_xacts == 0) return false;
  SPI_connect();
  const int status = SPI_execute(
      "SELECT FROM pg_catalog.pg_prepared_xacts WHERE database = pg_catalog.current_database()",
      true, 1);
  const bool any = status == SPI_OK_SELECT && SPI_processed > 0;
  SPI_finish();
  return any;
}

}  // namespace

Round run_round(FunctionRef<void(int64 spent)> pause) {
  Round round;
  Vector<Oid> views;
  Set<Oid> with_feed;
  Set<Oid> uncaptured;
  const ErrorData* error = try_transaction([&] {
    if (!find_extension()) return;
    analyze_a_query();
    for (const Oid relid : all_live_views()) {
      views.push_back(relid);
      const LiveView* view = find_live_view(relid);
      if (view != nullptr && OidIsValid(view->feed)) with_feed.insert(relid);
      if (view != nullptr && view->populated && lacks_capture(*view)) uncaptured.insert(relid);
    }
    if (!views.empty() && has_prepared_transactions()) round.next_due = from_now(recheck_prepared);
  });
  if (error != nullptr) {
    log_failure(error, "list the live views");
    round.next_due = from_now(recheck_prepared);
  }

  bool has_successor = true;
  try_transaction([&] { has_successor = drop_abandoned_successors(); });
  if (has_successor) round.next_due = from_now(recheck_lock);

  bool has_shards = true;
  try_transaction([&] { has_shards = bring_nodes_in_step(); });
  if (has_shards) round.next_due = from_now(recheck_lock);

  round.has_views = !views.empty() || has_successor || has_shards;
  for (const Oid view : views) {
    if (!may_work()) break;
    Assert(!IsTransactionState() && !ActiveSnapshotSet());
    Turn turn(view, uncaptured.contains(view));
    round.next_due = std::min(round.next_due, turn.take());
    if (with_feed.contains(view)) round.next_due = std::min(round.next_due, tend_feed(view));
    if (turn.refreshed() || with_feed.contains(view)) round.refreshed.push_back(view);
    if (turn.refreshed() && view != views.back()) pause(turn.spent());
  }
  return round;
}

ErrorData* try_transaction(FunctionRef<void()> work) {
  MemoryContext caller = CurrentMemoryContext;
  ErrorData* volatile error = nullptr;
  PG_TRY();
  {
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
    without_others_code(work);
    if (ActiveSnapshotSet()) PopActiveSnapshot();  // VACUUM has popped it
    CommitTransactionCommand();
    CHECK_FOR_INTERRUPTS();
  }
  PG_CATCH();
  {
    HOLD_INTERRUPTS();
    disable_all_timeouts(false);
    QueryCancelPending = false;
    MemoryContextSwitchTo(caller);
    error = CopyErrorData();
    FlushErrorState();
    AbortOutOfAnyTransaction();
    RESUME_INTERRUPTS();
  }
  PG_END_TRY();
  MemoryContextSwitchTo(caller);
  return error;
}

void log_failure(const ErrorData* error, const char* activity) {
  ereport(WARNING, errcode(error->sqlerrcode),
          errmsg("livemv could not %s: %s", activity, error->message),
          error->detail != nullptr ? errdetail_internal("%s", error->detail) : 0);
}

bool may_work() {
  if (ConfigReloadPending) {
    ConfigReloadPending = false;
    ProcessConfigFile(PGC_SIGHUP);
  }
  return settings::worker() && !settings::paused();
}

}  // namespace livemv
