// Settles a transaction's debts as it commits: each view is folded, logged for, or marked.
// Nothing here may fail the commit, short of a cancel or a maintained table that has constraints or
// triggers. What cannot be folded is logged, what cannot be logged is marked, and a journal that
// has no room for a marker is revoked.
#include "capture/freshness.hpp"
#include "capture/pending.hpp"
#include "catalog/settings.hpp"
#include "catalog/wake.hpp"
#include "locking/fold_locks.hpp"
#include "maintain/commit/fold.hpp"
#include "maintain/foreign_guard.hpp"
#include "maintain/prepared.hpp"
#include "maintain/private_errors.hpp"
#include "maintain/storage/table_write.hpp"
#include "pg/catalogs.hpp"
#include "pg/code_guard.hpp"
#include "pg/deadline.hpp"
#include "pg/errors.hpp"
#include "pg/lock_budget.hpp"
#include "pg/locks.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

constexpr const char* busy = "a refresh or DDL held a lock that a fold needed";
constexpr const char* slow = "a fold passed fold_timeout";
constexpr const char* hurried = "a writer was close to its own timeout";
constexpr int most_rounds = 100;
// To log less than this takes no time to speak of.
constexpr uint64 few_bytes = 64 << 10;

// What all the views of one commit may use between them.
struct Allowance {
  int folds = most_folds_in_commit();
  LockBudget locks{most_partition_locks(), {}};
  // From the statement's start, or a procedure's commits would each take half of what is left.
  TimestampTz folds_until = halfway_to_timeout(GetCurrentStatementStartTimestamp());
  TimestampTz logs_until = folds_until == never
                               ? never
                               : halfway_to_timeout(std::max(folds_until, GetCurrentTimestamp()));
};

Allowance* allowance = nullptr;

const char* reason_to_mark(const LiveView& view) {
  if (view.problem != nullptr) return view.problem;
  if (settings::paused()) return "a source was changed while livemv.paused was on";
  if (!view.populated && !view.is_table()) return "a source was changed while it was not populated";
  return nullptr;
}

bool is_foldable(const LiveView* view) {
  return view != nullptr && view->can.writers_fold && !settings::paused();
}

// Why a writer leaves an immediate view to others.
const char* reason_to_leave(const LiveView& view, XactEvent event) {
  if (event == XACT_EVENT_PRE_PREPARE) return "a writer committed in two phases";
  if (IsolationIsSerializable()) return "a writer was SERIALIZABLE";
  if (view.definition->has_foreign_table) return "it reads a foreign table";
  if (allowance->folds <= 0)
    return "a commit changed more views than max_locks_per_transaction lets it fold";
  if (allowance->folds_until != never && GetCurrentTimestamp() >= allowance->folds_until)
    return hurried;
  return nullptr;
}

struct Try {
  const char* left_because = busy;  // null once it has folded
  TimestampTz locked_at = 0;
  const ErrorData* error = nullptr;
};

Try try_fold(Oid relid, Fold what, TimestampTz deadline) {
  Try result;
  const LiveView* view = nullptr;
  result.error = attempt_until(deadline, [&] {
    if (!lock_for_fold_unless_busy(relid)) return;
    result.locked_at = GetCurrentTimestamp();
    view = find_live_view(relid);  // as DDL may have left it while we waited
    if (!is_foldable(view)) return;
    const FoldRequest request{.what = what, .respects_backoff = true, .waits = false};
    within_lock_budget(allowance->locks, [&] {
      result.left_because = fold(*view, request) ? nullptr : "a fold failed";
    });
  });
  if (result.error != nullptr && view != nullptr) discard_prepared(*view);
  return result;
}

// A recomputation would need as many locks, and as much memory and disk.
bool is_shortage(const ErrorData* error) {
  return error->sqlerrcode == ERRCODE_OUT_OF_MEMORY || error->sqlerrcode == ERRCODE_DISK_FULL;
}

// Returns why the view falls behind, or null.
const char* fold_in_time(const LiveView& view) {
  const TimestampTz deadline =
      std::min(GetCurrentTimestamp() + view.options.fold_timeout, allowance->folds_until);
  Try last = try_fold(view.relid, Fold::changes, deadline);
  const TimestampTz locked_at = last.locked_at;
  if (last.error != nullptr && debt_to(view).must_recompute == nullptr &&
      !is_shortage(last.error) && is_worth_recomputing_after(view, last.error)) {
    last = try_fold(view.relid, Fold::recompute, deadline);
  }
  if (last.error == nullptr) return last.left_because;
  const int code = last.error->sqlerrcode;
  if (code == ERRCODE_LOCK_NOT_AVAILABLE || code == ERRCODE_T_R_DEADLOCK_DETECTED) return busy;
  const bool timed_out = code == ERRCODE_QUERY_CANCELED;
  if (timed_out && deadline == allowance->folds_until) return hurried;
  if (locked_at == 0) return slow;
  const int64 spent = GetCurrentTimestamp() - locked_at;
  attempt([&] { record_failure(view, timed_out ? slow : last.error->message, spent); });
  return timed_out ? slow : "a fold failed";
}

// What a table's triggers write as its owner cannot be checked later, as the writer. The
// transaction's own deferred checks are over.
void stop_deferring() {
  ConstraintsSetStmt* all_immediate = makeNode(ConstraintsSetStmt);
  AfterTriggerSetState(all_immediate);
}

// Waits for as long as it takes. Returns as fold_in_time does.
const char* fold_or_fail(Oid relid) {
  lock_for_writer(relid);
  const LiveView* view = find_live_view(relid);
  if (view == nullptr) return nullptr;
  if (view->has_constraints && !may_defer_triggers(*view)) stop_deferring();

  const char* left_because = busy;
  const auto lock_and_fold = [&](const FoldRequest& request) {
    lock_for_fold(relid);
    const LiveView* now = find_live_view(relid);  // as DDL may have left it while we waited
    if (!is_foldable(now)) return;
    view = now;
    if (request.what == Fold::recompute) prepare_storage(relid);
    fold(*find_live_view(relid), request);
    left_because = nullptr;
  };
  ErrorData* error = attempt([&] { lock_and_fold({.waits = false}); });
  if (error != nullptr && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE && !is_rejection(error)) {
    // Whoever truncates or alters a source will want the fold lock, so wait for it without that.
    discard_prepared(*view);
    lock_relations_read_by(*view);
    error = attempt([&] { lock_and_fold({}); });
  }
  if (error == nullptr) return left_because;

  discard_prepared(*view);
  // Nobody can use a new label until the command that adds it has committed.
  if (error->sqlerrcode == ERRCODE_UNSAFE_NEW_ENUM_VALUE_USAGE) return "an enum got a new label";
  with_private_errors(GetUserId(), *view, [&] {
    if (!is_worth_recomputing_after(*view, error)) ReThrowError(error);
    lock_and_fold({Fold::recompute, Method::merge});
  });
  return left_because;
}

// Returns why the view falls behind, or null.
const char* fold_immediate(const LiveView& view, XactEvent event) {
  if (!view.definition->has_foreign_table && must_keep_up(view)) return fold_or_fail(view.relid);
  const char* reason = reason_to_leave(view, event);
  if (reason != nullptr) return reason;
  --allowance->folds;
  return fold_in_time(view);
}

void wake_worker_for(const LiveView& view) {
  if (view.can.worker_folds) wake_worker();
}

// Whether the journal can run out of space while the sources still have some.
bool is_stored_apart(const LiveView& view, const Journal& journal) {
  const auto is_elsewhere = [](const Source& source) {
    return OidIsValid(get_rel_tablespace(source.relid));
  };
  return !journal.is_in_default_tablespace() ||
         std::ranges::any_of(view.definition->sources, is_elsewhere);
}

// Adds what a snapshot must see if it sees this commit. Only a journal that is stored apart is
// worth the subtransaction.
void write_or_revoke(const LiveView& view, const Journal& journal, FunctionRef<void()> write) {
  if (!is_stored_apart(view, journal)) return write();
  ErrorData* error = attempt(write);
  if (error == nullptr) return;
  ereport(LOG, errmsg("livemv could not write the journal of %s: %s", view.name, error->message));
  lock_out_folds(view.relid);
  if (!journal.revoke()) ReThrowError(error);
  wake_worker_for(view);
}

// Returns why the view needs a marker instead, or null.
const char* try_to_log(const LiveView& view, const Journal& journal, const char* reason,
                       XactEvent event) {
  const auto log = [&] {
    // A prepared transaction would keep the fold lock from others.
    if (!log_own_changes(view, journal, reason) && event == XACT_EVENT_PRE_COMMIT &&
        try_lock_for_fold(view.relid)) {
      CommandCounterIncrement();
      journal.remove(SnapshotSelf, EntryKind::changes);
    }
  };
  if (recorded_bytes() < few_bytes && !is_stored_apart(view, journal)) {
    log();
    return nullptr;
  }
  const ErrorData* error = attempt_until(allowance->logs_until, log);
  if (error == nullptr) return nullptr;
  return error->sqlerrcode == ERRCODE_QUERY_CANCELED ? hurried : "its log could not be written";
}

void leave_behind(const LiveView& view, const char* reason, XactEvent event) {
  const Journal journal(view, Journal::Access::write);
  if (!journal.is_open()) return;
  const char* marked_for = reason_to_mark(view);
  if (marked_for == nullptr) marked_for = debt_to(view).must_recompute;
  if (marked_for == nullptr) marked_for = try_to_log(view, journal, reason, event);
  if (marked_for != nullptr) write_or_revoke(view, journal, [&] { journal.mark(marked_for); });
  wake_worker_for(view);
  settle_changes(view.relid);
}

// What is owed whether or not the changes were folded.
void add_notes(const Journal& journal, const Debt& debt) {
  if (debt.unchecked) journal.mark(nullptr, EntryKind::unchecked);
  if (debt.new_generation)
    journal.replace({.kind = EntryKind::generation, .at = GetCurrentTimestamp()});
}

void note_in_journal(const LiveView& view) {
  const Debt debt = debt_to(view);
  if (!debt.new_generation && !debt.unchecked) return;
  const Journal journal(view, Journal::Access::write);
  if (!journal.is_open()) return;
  write_or_revoke(view, journal, [&] { add_notes(journal, debt); });
  amend_debt(view.relid, [](Debt& settled) { settled.new_generation = settled.unchecked = false; });
}

// Another extension's pre-commit callback may run after ours, and write to a source. No callback is
// left to settle that, so the view is marked in the middle of the statement.
void settle_late(Oid relid) {
  const LiveView* view = find_live_view(relid);
  if (view == nullptr) return;
  const Debt debt = debt_to(*view);
  const Journal journal(*view, Journal::Access::write);
  with_lock_timeout(0, [&] {
    if (!journal.is_open()) return;
    if (debt.has_news()) {
      journal.mark("a source was changed at the very end of a commit");
      wake_worker_for(*view);
    }
    add_notes(journal, debt);
  });
}

// Whoever can create a function on the view's search_path can bring this about, and must not be
// able to switch the table's constraints off by it.
void require_judged(const LiveView& view) {
  if (!view.is_unjudged || !must_keep_up(view) || settings::paused()) return;
  ereport(
      ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
      errmsg("cannot keep %s up to date, as a table's constraints or triggers require", view.name),
      errdetail("It is stale: %s.", view.problem),
      errhint("Its owner can call livemv.refresh(), or correct the functions that it calls."));
}

// Returns whether it may have fired triggers.
bool settle(const LiveView& view, XactEvent event) {
  const bool has_news = debt_to(view).has_news();
  if (has_news) require_judged(view);
  const bool folds = is_foldable(&view);
  const char* reason = has_news && folds ? fold_immediate(view, event) : nullptr;
  if (has_news && (!folds || reason != nullptr)) leave_behind(view, reason, event);
  Assert(!debt_to(view).has_news() || must_keep_up(view) || !relation_row(view.journal) ||
         find_live_view(view.relid) != &view);
  note_in_journal(view);
  return has_news && view.has_constraints;
}

void announce_collision(const LiveView& view) {
  const Debt debt = debt_to(view);
  if (*NameStr(debt.collision) == '\0') return;
  Async_Notify("livemv_collision",
               psprintf("%s.%s", view.name, quote_identifier(NameStr(debt.collision))));
}

// In the order of the fold locks. A fold adds debts only to views that rank higher, unless it fires
// triggers. Returns whether any may have, and then leaves the ranks from zero up to a later round.
bool settle_debts(XactEvent event) {
  bool fired = false;
  CommandCounterIncrement();
  AcceptInvalidationMessages();
  Scratch scratch;
  Set<Oid> settled;  // DDL that commits meanwhile can change a view's rank
  for (int rank = INT_MIN, next = 0; next != INT_MAX && !(fired && rank >= 0); rank = next) {
    next = INT_MAX;
    const Vector<Oid> views = creditors();
    for (const Oid relid : views) {
      const LiveView* view = find_live_view(relid);
      if (view == nullptr || !OidIsValid(view->journal) || settled.contains(relid)) continue;
      if (const int its_rank = lock_rank(*view); its_rank > rank) {
        next = std::min(next, its_rank);
        continue;
      }
      settled.insert(relid);
      scratch.run([&] {
        without_others_code([&] { fired |= settle(*view, event); });
        if (event == XACT_EVENT_PRE_COMMIT) announce_collision(*view);
      });
    }
    if (creditor_count() > views.size()) next = rank + 1;
  }
  return fired;
}

// A table's triggers can defer others, open cursors and write to any source, as at the start of a
// commit.
void settle_until_quiet(XactEvent event) {
  for (int round = 1; settle_debts(event); ++round) {
    if (round == most_rounds) {
      ereport(ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
              errmsg("triggers of maintained tables keep changing those tables' sources"),
              errdetail("They had not come to rest after %d rounds.", most_rounds));
    }
    do {
      AfterTriggerFireDeferred();
    } while (PreCommit_Portals(event == XACT_EVENT_PRE_PREPARE));
  }
}

void settle_all(XactEvent event) {
  Allowance own;
  // Writing TOAST needs a snapshot.
  PushActiveSnapshot(GetTransactionSnapshot());
  // The writer's own lock_timeout must not fail its commit over a lock of ours.
  with_lock_timeout(0, [&] {
    with_value(allowance, &own,
               [&] { without_foreign_tables([&] { settle_until_quiet(event); }); });
  });
  PopActiveSnapshot();
}

}  // namespace

void settle_transaction(XactEvent event) {
  if (creditor_count() > 0) settle_all(event);
  report_late_debts(settle_late);
}

}  // namespace livemv
