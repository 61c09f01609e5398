// Settles a transaction's debts as it commits: each view is folded, logged for, or marked.
// Nothing here may fail the commit, short of a cancel or a journal that cannot be written.
#include "capture/freshness.hpp"
#include "capture/pending.hpp"
#include "catalog/settings.hpp"
#include "catalog/wake.hpp"
#include "maintain/fold.hpp"
#include "maintain/prepared.hpp"
#include "pg/deadline.hpp"
#include "pg/errors.hpp"
#include "pg/locks.hpp"

namespace livemv {
namespace {

constexpr const char* busy = "a refresh or DDL held a lock that a fold needed";
constexpr const char* slow = "a fold passed fold_timeout";

const char* reason_to_mark(const LiveView& view) {
  if (view.problem != nullptr) return view.problem;
  if (settings::paused()) return "a source was changed while livemv.paused was on";
  if (!view.populated) return "a source was changed while it was not populated";
  return nullptr;
}

// Why a writer leaves an immediate view to others.
const char* reason_to_leave(const LiveView& view, XactEvent event) {
  if (event == XACT_EVENT_PRE_PREPARE) return "a writer committed in two phases";
  if (IsolationIsSerializable()) return "a writer was SERIALIZABLE";
  if (view.definition->has_foreign_table) return "it reads a foreign table";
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
    if (!try_lock_for_writer(relid)) return;
    lock_for_fold(relid);
    result.locked_at = GetCurrentTimestamp();
    view = find_live_view(relid);  // as DDL may have left it while we waited
    if (view == nullptr || view->options.maintenance == Maintenance::manual ||
        reason_to_mark(*view))
      return;
    without_waiting([&] {
      result.left_because = fold(*view, {what, std::nullopt, true}) ? nullptr : "a fold failed";
    });
  });
  if (result.error != nullptr && view != nullptr) discard_prepared(*view);
  return result;
}

// Returns why the view falls behind, or null.
const char* fold_in_time(const LiveView& view) {
  const TimestampTz deadline = GetCurrentTimestamp() + view.options.fold_timeout;
  Try last = try_fold(view.relid, Fold::changes, deadline);
  const TimestampTz locked_at = last.locked_at;
  if (last.error != nullptr && debt_to(view).must_recompute == nullptr &&
      is_worth_recomputing_after(view, last.error)) {
    last = try_fold(view.relid, Fold::recompute, deadline);
  }
  if (last.error == nullptr) return last.left_because;
  const int code = last.error->sqlerrcode;
  if (code == ERRCODE_LOCK_NOT_AVAILABLE || code == ERRCODE_T_R_DEADLOCK_DETECTED) return busy;
  if (locked_at == 0) return slow;
  const bool timed_out = code == ERRCODE_QUERY_CANCELED;
  record_failure(view, timed_out ? slow : last.error->message, GetCurrentTimestamp() - locked_at);
  return timed_out ? slow : "a fold failed";
}

void leave_behind(const LiveView& view, const char* reason) {
  const Journal journal(view, Journal::Access::write);
  if (!journal.is_open()) return;
  const char* marked_for = reason_to_mark(view);
  if (marked_for == nullptr) marked_for = debt_to(view).must_recompute;
  if (marked_for != nullptr) {
    journal.mark(marked_for);
  } else if (!log_own_changes(view, journal, reason) && lock_for_refresh(view.relid, false)) {
    CommandCounterIncrement();
    journal.remove(SnapshotSelf, EntryKind::changes);
  }
  if (view.options.maintenance != Maintenance::manual || view.options.refresh_every) wake_worker();
}

void settle(const LiveView& view, XactEvent event) {
  const Debt debt = debt_to(view);
  const bool has_news = debt.has_changes || debt.must_recompute != nullptr;
  const bool folds =
      view.options.maintenance == Maintenance::immediate && reason_to_mark(view) == nullptr;
  const char* reason = folds ? reason_to_leave(view, event) : nullptr;
  if (has_news && folds && reason == nullptr) reason = fold_in_time(view);
  if (has_news && (!folds || reason != nullptr)) leave_behind(view, reason);
  if (debt.new_generation) {
    const Journal journal(view, Journal::Access::write);
    if (journal.is_open())
      journal.replace({.kind = EntryKind::generation, .at = GetCurrentTimestamp()});
  }
}

void announce_collision(const LiveView& view) {
  const Debt debt = debt_to(view);
  if (*NameStr(debt.collision) == '\0') return;
  Async_Notify("livemv_collision",
               psprintf("%s.%s", view.name, quote_identifier(NameStr(debt.collision))));
}

// By depth and then OID. That is the order of the fold locks, and a fold adds debts only to views
// that are deeper.
void settle_debts(XactEvent event) {
  CommandCounterIncrement();
  AcceptInvalidationMessages();
  Scratch scratch;
  for (int depth = 0, next = 0; next != INT_MAX; depth = next) {
    next = INT_MAX;
    const Vector<Oid> views = creditors();
    for (const Oid relid : views) {
      const LiveView* view = find_live_view(relid);
      if (view == nullptr || !OidIsValid(view->journal) || view->depth < depth) continue;
      if (view->depth > depth) {
        next = std::min(next, view->depth);
        continue;
      }
      scratch.run([&] {
        settle(*view, event);
        if (event == XACT_EVENT_PRE_COMMIT) announce_collision(*view);
      });
    }
    if (creditor_count() > views.size()) next = depth + 1;
  }
}

void on_transaction_event(XactEvent event, void* /*argument*/) {
  if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
    return forget_own_changes();
  if (creditor_count() == 0) return;
  // Writing TOAST needs a snapshot.
  PushActiveSnapshot(GetTransactionSnapshot());
  settle_debts(event);
  PopActiveSnapshot();
}

void on_savepoint_event(SubXactEvent event, SubTransactionId id, SubTransactionId /*parent*/,
                        void* /*argument*/) {
  follow_savepoint(event, id);
}

}  // namespace

void install_maintenance() {
  RegisterXactCallback(on_transaction_event, nullptr);
  RegisterSubXactCallback(on_savepoint_event, nullptr);
}

}  // namespace livemv
