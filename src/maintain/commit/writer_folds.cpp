// All of a commit's folds run in one subtransaction, and so take one transaction ID. If one raises
// an error, all are undone and done again, with that view recomputed or left out.
//
// Time is counted from the start of the commit, and never afresh for each view.
//   - An immediate view waits for its lock and folds, until its fold_timeout has passed.
//   - The `auto` views share a budget: livemv.allowance, and as long as the writes took. None waits
//     for a lock, or starts once the budget is spent. One that has started gets a grace period, so
//     that little work is thrown away, and a longer one if this connection has yet to compile it.
//   - A connection that has lately spent a third of its time on `auto` views leaves them to the
//     worker, whose batches cost far less for each change. So do writers that meet at one view, and
//     one that commits batch after batch: the worker folds one while it writes the next.
// A view whose fold fails or overruns is left alone by all writers for a while (catalog/pace.hpp).
#include "maintain/commit/writer_folds.hpp"
#include "capture/freshness.hpp"
#include "capture/log_writer.hpp"
#include "capture/own_changes.hpp"
#include "catalog/settings.hpp"
#include "catalog/wake.hpp"
#include "locking/fold_locks.hpp"
#include "maintain/commit/fold.hpp"
#include "maintain/prepared.hpp"
#include "maintain/private_errors.hpp"
#include "maintain/storage/table_write.hpp"
#include "pg/code_guard.hpp"
#include "pg/deadline.hpp"
#include "pg/lock_budget.hpp"

namespace livemv {
namespace {

// What a table's triggers write as its owner cannot be checked later, as the writer. The
// transaction's own deferred checks are over.
void stop_deferring() {
  ConstraintsSetStmt* all_immediate = makeNode(ConstraintsSetStmt);
  AfterTriggerSetState(all_immediate);
}

// A writer folds at most so many changes of others, besides as many as its own.
constexpr uint64 short_log = 256;
constexpr uint64 short_log_if_immediate = 10'000;
// The most that a write is taken to have cost for each change, so that idle time does not count.
constexpr int64 microseconds_per_change = 10;
// Writers rest from an `auto` view as if its fold had taken at least this long.
constexpr int64 shortest_miss = 3000;
// So many batches that commit closer together than this are a stream.
constexpr int64 stream_length = 4;
constexpr int64 batch_gap = 100'000;
// An immediate view whose fold fails sooner than this is always tried again.
constexpr int64 quick_failure = 100'000;

// A recomputation would need as many locks, and as much memory and disk.
bool is_shortage(const ErrorData* error) {
  return error->sqlerrcode == ERRCODE_OUT_OF_MEMORY || error->sqlerrcode == ERRCODE_DISK_FULL;
}

// For a view that must_keep_up. Returns whether it was still one to fold.
bool lock_and_fold(Oid relid, const FoldRequest& request) {
  lock_for_fold(relid);
  if (!is_foldable(find_live_view(relid))) return false;  // as DDL may have left it while we waited
  if (request.what == Fold::recompute) prepare_storage(relid);
  fold(*find_live_view(relid), request);
  return true;
}

bool must_wait_after(const ErrorData* error) {
  return error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE && !is_rejection(error);
}

// Nobody can use a new label until the command that adds it has committed.
bool has_new_label(const ErrorData* error) {
  return error->sqlerrcode == ERRCODE_UNSAFE_NEW_ENUM_VALUE_USAGE;
}

// Fails the commit, unless another way of folding the view may succeed.
void give_up_unless_passing(const LiveView& view, ErrorData* error) {
  discard_prepared(view);
  if (must_wait_after(error) || has_new_label(error) || is_worth_recomputing_after(view, error))
    return;
  with_private_errors(GetUserId(), view, [&] { ReThrowError(error); });
}

std::optional<Lag> fold_with_retries(const LiveView& view) {
  bool folded = false;
  ErrorData* error = attempt([&] { folded = lock_and_fold(view.relid, {.waits = false}); });
  if (error != nullptr && must_wait_after(error)) {
    // Whoever truncates or alters a source will want the fold lock, so wait for it without that.
    discard_prepared(view);
    lock_relations_read_by(view);
    error = attempt([&] { folded = lock_and_fold(view.relid, {}); });
  }
  if (error != nullptr) {
    give_up_unless_passing(view, error);
    if (has_new_label(error)) return Lag::new_label;
    with_private_errors(GetUserId(), view, [&] {
      folded = lock_and_fold(view.relid, {Fold::recompute, Method::merge});
    });
  }
  return folded ? std::nullopt : std::optional(Lag::busy);
}

bool is_auto(const LiveView& view) { return view.can.mode == Maintenance::automatic; }

class Workload {
 public:
  bool is_crowded(TimestampTz now) const { return now < rests_until_ && now >= since_; }

  void note_batch(TimestampTz now) {
    batches_ = now - std::exchange(last_batch_, now) < batch_gap ? batches_ + 1 : 1;
    if (batches_ >= stream_length && settings::worker())
      rests_until_ = std::max(rests_until_, now + 1);
  }

  // It is judged each time that the folds add up to five allowances.
  void add(int64 folding, TimestampTz now) {
    if ((folding_ += folding) < 5 * settings::allowance()) return;
    if (3 * folding_ > now - since_ && settings::worker()) rests_until_ = now + 100 * folding_;
    since_ = now;
    folding_ = 0;
  }

 private:
  TimestampTz since_ = 0;
  int64 folding_ = 0;
  TimestampTz rests_until_ = 0;
  TimestampTz last_batch_ = 0;
  int64 batches_ = 0;  // in a row
};
Workload workload;

class Folds {
 public:
  Folds(XactEvent event, Map<Oid, Lag>& left) : event_(event), left_(left) {}

  void run() {
    const uint64 own = own_totals({}).changes;
    if (own > short_log) workload.note_batch(began_);
    thin_crowd([&](Oid view) -> std::optional<Lag> {
      if (workload.is_crowded(began_)) return Lag::crowded;
      if (pending_totals(view).changes > std::max(short_log, own)) return Lag::long_log;
      return why_writers_rest(view);
    });
    bool any = false;
    visit_creditors([&](const LiveView& view) { any |= is_due(view); });
    for (const int folds = folds_left_; any; folds_left_ = folds) {
      const TimestampTz began = GetCurrentTimestamp();
      const ErrorData* error = attempt_with_deadlines([&] {
        visit_creditors([&](const LiveView& view) {
          if (is_due(view))
            take_turn(view, recomputing_.contains(view.relid) ? Fold::recompute : Fold::changes);
        });
      });
      const Turn turn = end_turn();
      const LiveView* failed = error != nullptr ? find_live_view(turn.view) : nullptr;
      if (failed == nullptr)
        return workload.add(std::min(spent_, settings::allowance()), GetCurrentTimestamp());
      // The folds that were undone are a part of what its error cost.
      const int64 waited = turn.locked_at - turn.began;
      recover(*failed, turn, error,
              turn.is_auto ? turn.spent : GetCurrentTimestamp() - began - waited);
    }
  }

 private:
  struct Turn {
    Oid view = InvalidOid;
    bool is_auto = false;
    bool is_warm = false;
    TimestampTz began = 0;
    TimestampTz deadline = never;
    TimestampTz locked_at = 0;
    int64 spent = 0;  // with the lock
  };

  int64 grace(bool is_warm) const { return settings::allowance() * (is_warm ? 2 : 6); }

  bool can_recompute(const LiveView& view) const {
    return !is_auto(view) || recomputation_time(view.relid) <= budget_ + grace(true);
  }

  std::optional<Lag> why_leave(const LiveView& view) const {
    if (event_ == XACT_EVENT_PRE_PREPARE) return Lag::two_phase;
    if (IsolationIsSerializable()) return Lag::serializable;
    if (view.definition->has_foreign_table) return Lag::deferred;
    if (is_auto(view) && workload.is_crowded(began_)) return Lag::crowded;
    if (const std::optional<Lag> why = why_writers_rest(view.relid)) return why;
    if (folds_left_ <= 0) return Lag::too_many_views;
    if (is_auto(view) && spent_ >= budget_) return Lag::out_of_time;
    if (const TimestampTz now = GetCurrentTimestamp(); now >= std::min(hurry_at_, timeout_of(view)))
      return now >= hurry_at_ ? Lag::hurried : Lag::slow;
    if (debt_to(view).must_recompute != nullptr && !can_recompute(view)) return Lag::dear;
    const uint64 logged = pending_totals(view.relid).changes;
    const bool is_long = logged > (is_auto(view) ? short_log : short_log_if_immediate) &&
                         logged > own_totals(view.relid).changes;
    return is_long && (is_auto(view) || settings::worker()) ? std::optional(Lag::long_log)
                                                            : std::nullopt;
  }

  TimestampTz timeout_of(const LiveView& view) const { return began_ + view.options.fold_timeout; }

  // If it has news and is not due, it is left.
  bool is_due(const LiveView& view) {
    if (!is_foldable(&view) || left_.contains(view.relid) || !debt_to(view).has_news())
      return false;
    // DDL has just made it one that must keep up. No trigger of its could run here.
    const bool is_new = must_keep_up(view) && !view.definition->has_foreign_table;
    const std::optional<Lag> why = is_new ? Lag::busy : why_leave(view);
    if (why) left_.emplace(view.relid, *why);
    return !why;
  }

  std::optional<Lag> lock(const LiveView& view) const {
    if (!is_auto(view))
      return lock_for_fold_unless_busy(view.relid) ? std::nullopt : std::optional(Lag::busy);
    if (!ConditionalLockRelationOid(view.relid, RowExclusiveLock)) return Lag::busy;
    return try_lock_for_fold(view.relid) ? std::nullopt : std::optional(Lag::contended);
  }

  void take_turn(const LiveView& known, Fold what) {
    turn_ = {known.relid, is_auto(known), known.prepared != nullptr, GetCurrentTimestamp()};
    turn_.deadline = std::min(hurry_at_, timeout_of(known));
    if (turn_.is_auto)
      turn_.deadline =
          std::min(turn_.deadline, turn_.began + budget_ - spent_ + grace(turn_.is_warm));
    --folds_left_;
    std::optional<Lag> why;
    within_deadline(turn_.deadline, [&] {
      if ((why = lock(known))) return;
      turn_.locked_at = GetCurrentTimestamp();
      const LiveView* view = find_live_view(known.relid);  // as DDL may have left it meanwhile
      if (!is_foldable(view)) return;
      const FoldRequest request{
          .what = what, .may_recompute = can_recompute(*view), .waits = false};
      within_lock_budget(locks_, [&] { without_others_code([&] { fold(*view, request); }); });
    });
    const Turn turn = end_turn();
    if (why) {
      left_.emplace(turn.view, *why);
      if (why == Lag::contended && settings::worker()) rest_writers(turn.view, *why, shortest_miss);
    } else if (turn.is_auto && turn.is_warm && turn.spent > budget_) {
      rest(turn, Lag::dear);
    } else {
      end_writers_rest(turn.view);
    }
  }

  Turn end_turn() {
    const TimestampTz now = GetCurrentTimestamp();
    if (turn_.is_auto) spent_ += now - turn_.began;
    if (turn_.locked_at != 0) turn_.spent = now - turn_.locked_at;
    return std::exchange(turn_, {});
  }

  // What a large transaction could afford says little of the small ones that follow it.
  void rest(const Turn& turn, Lag why) const {
    const int64 allowance = settings::allowance();
    if (turn.spent < std::min(turn.is_auto ? allowance / 100 : allowance, quick_failure)) return;
    rest_writers(
        turn.view, why,
        turn.is_auto ? std::min(std::max(turn.spent, shortest_miss), 10 * allowance) : turn.spent);
  }

  void recover(const LiveView& view, Turn turn, const ErrorData* error, int64 spent) {
    if (turn.locked_at != 0) discard_prepared(view);
    const auto earlier = recomputing_.find(view.relid);
    // Only a recomputation that was asked for gets round an error that a stage alone raises.
    if (earlier == recomputing_.end() && can_recompute(view) && !is_shortage(error) &&
        is_worth_recomputing_after(view, error)) {
      recomputing_.emplace(view.relid, spent);
      return;
    }
    turn.spent = spent + (earlier != recomputing_.end() ? earlier->second : 0);
    const Lag why = lag_after(view, turn, error);
    left_[view.relid] = why;
    if (why == Lag::busy || why == Lag::hurried || turn.locked_at == 0) return;
    rest(turn, why);
    if (why != Lag::dear)
      attempt([&] { record_failure(view, why == Lag::slow ? describe(why) : error->message); });
  }

  Lag lag_after(const LiveView& view, const Turn& turn, const ErrorData* error) const {
    const int code = error->sqlerrcode;
    if (code == ERRCODE_LOCK_NOT_AVAILABLE || code == ERRCODE_T_R_DEADLOCK_DETECTED)
      return Lag::busy;
    if (code == too_dear) return Lag::dear;
    if (code != ERRCODE_QUERY_CANCELED) return Lag::failed;
    if (turn.deadline == hurry_at_) return Lag::hurried;
    return turn.deadline == timeout_of(view) ? Lag::slow : Lag::dear;
  }

  XactEvent event_;
  Map<Oid, Lag>& left_;
  TimestampTz began_ = GetCurrentTimestamp();
  // From the statement's start, or a procedure's commits would each take half of what is left.
  TimestampTz hurry_at_ = halfway_to_timeout(GetCurrentStatementStartTimestamp());
  int64 budget_ =
      settings::allowance() + std::min<int64>(began_ - GetCurrentTransactionStartTimestamp(),
                                              own_totals({}).changes* microseconds_per_change);
  int64 spent_ = 0;  // of that budget
  int folds_left_ = most_folds_in_commit();
  LockBudget locks_{most_partition_locks(), {}};
  Map<Oid, int64> recomputing_;  // the views whose changes failed to fold, and the time that took
  Turn turn_;
};

}  // namespace

bool writes_batch() { return own_totals({}).changes > short_log; }

bool is_foldable(const LiveView* view) {
  return view != nullptr && view->can.writers_fold && !settings::paused();
}

void visit_creditors(FunctionRef<void(const LiveView&)> visit) {
  Scratch scratch(1);
  Set<Oid> visited;  // DDL that commits meanwhile can change a view's rank
  for (int rank = INT_MIN, next = 0; next != INT_MAX; rank = next) {
    next = INT_MAX;
    const Vector<Oid> views = creditors();
    for (const Oid relid : views) {
      if (visited.contains(relid)) continue;
      const LiveView* view = find_live_view(relid);
      if (view == nullptr) continue;
      if (!OidIsValid(view->journal)) {
        if (view->populated) wake_worker();  // to give it one
        continue;
      }
      if (const int its_rank = lock_rank(*view); its_rank > rank && views.size() > 1) {
        next = std::min(next, its_rank);
        continue;
      }
      visited.insert(relid);
      scratch.run([&] { visit(*view); });
    }
    if (creditor_count() > views.size()) next = rank + 1;
  }
}

bool fold_or_fail(Map<Oid, Lag>& left) {
  const auto is_due = [&](const LiveView& view) {
    return must_keep_up(view) && !view.definition->has_foreign_table && is_foldable(&view) &&
           !left.contains(view.relid) && debt_to(view).has_news();
  };
  const LiveView* last = nullptr;
  visit_creditors([&](const LiveView& view) { last = is_due(view) ? &view : last; });
  if (last == nullptr) return false;

  bool fired = false;
  const auto fold_each = [&](FunctionRef<std::optional<Lag>(const LiveView&)> fold_one) {
    visit_creditors([&](const LiveView& known) {
      if (!is_due(known)) return;
      lock_for_writer((last = &known)->relid);
      const LiveView* view = find_live_view(known.relid);
      if (view == nullptr) return;
      without_others_code([&] {
        if (view->has_constraints && !may_defer_triggers(*view)) stop_deferring();
        if (const std::optional<Lag> why = fold_one(*view)) left.emplace(view->relid, *why);
      });
      fired |= view->has_constraints;
    });
  };
  ErrorData* error = attempt([&] {
    fold_each([](const LiveView& view) {
      return lock_and_fold(view.relid, {.waits = false}) ? std::nullopt : std::optional(Lag::busy);
    });
  });
  if (error == nullptr) return fired;
  give_up_unless_passing(*last, error);
  fold_each([](const LiveView& view) { return fold_with_retries(view); });
  return fired;
}

void fold_in_time(XactEvent event, Map<Oid, Lag>& left) { Folds(event, left).run(); }

}  // namespace livemv
