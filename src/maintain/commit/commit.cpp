// Settles a transaction's debts as it commits: each view is folded, logged for, or marked.
// Nothing here may fail the commit, short of a cancel or a maintained table that has constraints or
// triggers. What cannot be folded is logged, what cannot be logged is marked, and a journal that
// has no room for a marker is revoked.
#include "capture/crowd.hpp"
#include "capture/log_writer.hpp"
#include "capture/own_changes.hpp"
#include "catalog/settings.hpp"
#include "catalog/wake.hpp"
#include "locking/fold_locks.hpp"
#include "maintain/commit/writer_folds.hpp"
#include "maintain/foreign_guard.hpp"
#include "maintain/maintain.hpp"
#include "pg/code_guard.hpp"
#include "pg/deadline.hpp"
#include "pg/errors.hpp"
#include "pg/locks.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

constexpr int most_rounds = 100;
// The worker may lock the log for this long to shrink it, and a marker would cost a recomputation.
constexpr int log_wait_milliseconds = 200;
// To log less than this takes no time to speak of.
constexpr uint64 few_bytes = 64 << 10;

const char* reason_to_mark(const LiveView& view) {
  if (view.problem != nullptr && !view.can.logs_changes) return view.problem;
  if (settings::paused()) return "a source was changed while livemv.paused was on";
  if (!view.populated && !view.is_table()) return "a source was changed while it was not populated";
  return nullptr;
}

void wake_worker_for(const LiveView& view) {
  if (view.can.worker_folds) wake_worker(view.options.keep_changes ? Haste::at_once : Haste::soon);
}

bool is_stored_apart(const LiveView& view, const Journal& journal) {
  return !journal.is_in_default_tablespace() || has_source_elsewhere(view);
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

// What is owed whether or not the changes were folded.
void add_notes(const Journal& journal, const Debt& debt) {
  if (debt.unchecked) journal.mark(nullptr, EntryKind::unchecked);
  if (debt.new_generation)
    journal.replace({.kind = EntryKind::generation, .at = GetCurrentTimestamp()});
}

void note_in_journal(const LiveView& view, const Debt& debt) {
  if (!debt.new_generation && !debt.unchecked) return;
  const Journal journal(view, Access::write);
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
  const Journal journal(*view, Access::write);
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

void announce_collision(const LiveView& view, const char* column) {
  Async_Notify("livemv_collision", psprintf("%s.%s", view.name, quote_identifier(column)));
}

// Folds the views that must keep up. A table's triggers can defer others, open cursors and write
// to any source, as at the start of a commit, so this goes round until none has fired.
void keep_up(XactEvent event, Map<Oid, Lag>& left) {
  for (int round = 1; fold_or_fail(left); ++round) {
    if (round == most_rounds) {
      ereport(ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
              errmsg("triggers of maintained tables keep changing those tables' sources"),
              errdetail("They had not come to rest after %d rounds.", most_rounds));
    }
    do {
      AfterTriggerFireDeferred();
    } while (PreCommit_Portals(event == XACT_EVENT_PRE_PREPARE));
    CommandCounterIncrement();
    AcceptInvalidationMessages();
  }
}

// Markers that may not fit share a subtransaction, unless one of them does not.
void mark(const Map<Oid, const char*>& reasons) {
  const auto for_each = [&](FunctionRef<void(const LiveView&, const Journal&, const char*)> visit) {
    for (const auto& [relid, reason] : reasons) {
      const LiveView* view = find_live_view(relid);
      if (view == nullptr) continue;
      if (const Journal journal(*view, Access::write); journal.is_open())
        visit(*view, journal, reason);
    }
  };
  bool may_fail = false;
  if (reasons.size() > 1) {
    for_each([&](const LiveView& view, const Journal& journal, const char*) {
      may_fail |= is_stored_apart(view, journal);
    });
  }
  const auto mark_all = [&] {
    for_each(
        [](const LiveView&, const Journal& journal, const char* reason) { journal.mark(reason); });
  };
  if (may_fail && attempt(mark_all) == nullptr) return;
  for_each([](const LiveView& view, const Journal& journal, const char* reason) {
    write_or_revoke(view, journal, [&] { journal.mark(reason); });
  });
}

// Returns why the views need markers instead, or null. Only a log that may fail, or is locked, is
// worth a subtransaction.
const char* try_to_log(const Map<Oid, Lag>& views, bool may_fail) {
  if (const Log log(Access::write_if_free); !may_fail && own_totals({}).bytes < few_bytes &&
                                            log.is_open() && log.is_in_default_tablespace()) {
    log_own_changes(log, views);
    return nullptr;
  }
  const ErrorData* error = attempt_until(halfway_to_timeout(GetCurrentTimestamp()), [&] {
    const Log log(Access::write);
    with_lock_timeout(log_wait_milliseconds, [&] { log.is_open(); });
    log_own_changes(log, views);
  });
  if (error == nullptr) return nullptr;
  return error->sqlerrcode == ERRCODE_QUERY_CANCELED ? describe(Lag::hurried)
                                                     : "its log could not be written";
}

// Logs for, or marks, every view that still has news, and pays what else is owed.
void leave_behind(XactEvent event, const Map<Oid, Lag>& left) {
  Map<Oid, Lag> logged;
  Map<Oid, const char*> marked;
  bool may_fail = false;
  const auto choose = [&](const LiveView& view) {
    const Debt debt = debt_to(view);
    note_in_journal(view, debt);
    if (event == XACT_EVENT_PRE_COMMIT && debt.collision != nullptr)
      announce_collision(view, debt.collision);
    if (!debt.has_news()) return;
    require_judged(view);
    wake_worker_for(view);
    const char* reason = reason_to_mark(view);
    if (reason == nullptr) reason = debt.must_recompute;
    if (reason == nullptr) reason = why_not_log(view, Journal(view, Access::write));
    if (reason != nullptr) {
      marked.emplace(view.relid, reason);
      return;
    }
    logged.emplace(view.relid, left.contains(view.relid) ? left.at(view.relid) : Lag::deferred);
    may_fail = may_fail || (!view.can.needs_only_log && has_source_elsewhere(view));
  };
  visit_creditors(choose);
  const bool logs = has_crowd() || !logged.empty();
  if (has_crowd()) wake_worker();
  if (logs && writes_batch()) wake_worker(Haste::at_once);
  const char* failure = logs ? try_to_log(logged, may_fail) : nullptr;
  if (failure != nullptr)
    visit_crowd({}, [&](CapturedTable&, Subscriber& owed) { marked.emplace(owed.view, failure); });
  forget_crowd();
  for (const auto& [relid, why] : logged) {
    const LiveView* view = find_live_view(relid);
    // DDL may have changed the view since it was looked at.
    const char* reason =
        view != nullptr && failure == nullptr ? debt_to(*view).must_recompute : failure;
    if (reason != nullptr) marked.emplace(relid, reason);
  }
  mark(marked);
  for (const Oid relid : creditors()) settle_changes(relid);
}

void settle_all(XactEvent event) {
  Map<Oid, Lag> left;
  CommandCounterIncrement();
  AcceptInvalidationMessages();
  keep_up(event, left);
  fold_in_time(event, left);
  leave_behind(event, left);
}

}  // namespace

void settle_transaction(XactEvent event) {
  if (creditor_count() > 0 || has_crowd()) {
    PushActiveSnapshot(GetTransactionSnapshot());  // writing TOAST needs one
    // The writer's own lock_timeout must not fail its commit over a lock of ours.
    with_lock_timeout(0, [&] { without_foreign_tables([&] { settle_all(event); }); });
    PopActiveSnapshot();
  }
  report_late_debts(settle_late);
}

}  // namespace livemv
