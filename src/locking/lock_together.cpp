// A command tries briefly for all of its locks in a subtransaction, whose rollback gives them back.
// It waits long for only one lock at a time, while it holds none of the others.
//
// Say a command wants `orders` and `shops`, and a writer holds `shops` and will go on to `orders`.
//   1. The command gets `orders`, and waits for `shops` for a fifth of deadlock_timeout.
//   2. It gives `orders` back, and waits for `shops` alone. The writer finishes.
//   3. With `shops` in hand it tries for all of them again.
#include "locking/lock_together.hpp"

#include "exec/rows.hpp"
#include "locking/fold_locks.hpp"
#include "pg/errors.hpp"
#include "pg/locks.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

void take(const WantedLock& lock) {
  if (lock.mode == refresh_mode) {
    lock_for_refresh(lock.relid);
  } else {
    LockRelationOid(lock.relid, lock.mode);
  }
}

void give_back(const WantedLock& lock) {
  if (lock.mode == refresh_mode) {
    unlock_for_refresh(lock.relid);
  } else {
    UnlockRelationOid(lock.relid, lock.mode);
  }
}

// How long a command may hold some of its locks while it waits for others.
int patience_milliseconds() { return std::max(DeadlockTimeout / 5, 1); }

// Waits for as long as it takes, but fails in a deadlock before the other side's deadlock_timeout
// has passed. The server also reports a deadlock to whoever is merely queued among the parties to a
// brief one, so only the second report counts. `then` runs in the subtransaction that owns the
// lock.
void wait_long(FunctionRef<void()> wait, FunctionRef<void()> then) {
  CommandCounterIncrement();  // no subtransaction may start with invalidations pending
  for (int reports = 1;; ++reports) {
    ErrorData* error = attempt([&] {
      with_deadlock_checks(patience_milliseconds(), wait);
      then();
    });
    if (error == nullptr) return;
    if (error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED || reports == 2) ReThrowError(error);
  }
}

// Waits for a limited time, and gives up at once in a deadlock, which could otherwise claim a
// bystander.
void wait_briefly(int milliseconds, FunctionRef<void()> wait) {
  constexpr int period = 1;
  with_value(log_lock_waits, false, [&] {
    with_lock_timeout(std::max(milliseconds, 1), [&] { with_deadlock_checks(period, wait); });
  });
}

struct Try {
  bool locked = false;
  // The lock that was busy. It is unknown if `wanted` was taking that lock by itself.
  std::optional<WantedLock> busy;
};

// Takes all of the wanted locks within `patience` milliseconds, or none.
Try try_lock_all(FunctionRef<Vector<WantedLock>()> wanted, int patience, bool holds_some) {
  const TimestampTz deadline = TimestampTzPlusMilliseconds(
      GetCurrentTimestamp(), LockTimeout > 0 ? std::min(LockTimeout, patience) : patience);
  std::optional<Try> if_busy;
  const auto in_time = [&](std::optional<WantedLock> lock, FunctionRef<void()> work) {
    const auto left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);
    if_busy = {false, lock};
    wait_briefly(static_cast<int>(left), work);
  };
  ErrorData* error = attempt([&] {
    // Until a relation is locked, it may gain children or, if it is a view, new sources.
    Set<std::pair<Oid, LOCKMODE>> locked;
    for (bool found_more = true; std::exchange(found_more, false);) {
      Vector<WantedLock> locks;
      const auto ask = [&] { locks = wanted(); };
      holds_some ? in_time(std::nullopt, ask) : ask();
      for (const WantedLock& lock : locks) {
        if (!locked.emplace(lock.relid, lock.mode).second) continue;
        in_time(lock, [&] { take(lock); });
        found_more = holds_some = true;
      }
    }
  });
  if (error == nullptr) return {true, std::nullopt};
  const int code = error->sqlerrcode;
  if (!if_busy || (code != ERRCODE_LOCK_NOT_AVAILABLE && code != ERRCODE_T_R_DEADLOCK_DETECTED)) {
    ReThrowError(error);
  }
  return *if_busy;
}

// Returns the transactions that are writing to these relations. If `among` is given, only those in
// it count.
Vector<VirtualTransactionId> current_writers(const Vector<Oid>& relations,
                                             const Vector<VirtualTransactionId>* among) {
  Vector<VirtualTransactionId> found;
  Scratch scratch;
  for (const Oid relid : relations) {
    scratch.run([&] {
      for (const VirtualTransactionId& writer : writers_of(relid)) {
        const auto same = [&](const auto& other) {
          return VirtualTransactionIdEquals(writer, other);
        };
        if (among == nullptr || std::ranges::any_of(*among, same)) found.push_back(writer);
      }
    });
  }
  return found;
}

}  // namespace

// Writers lock tables in any order. To wait long for one table while holding another could make one
// of them a deadlock's victim, so the only long wait is with none held.
void lock_against_writers(FunctionRef<Vector<WantedLock>()> wanted) {
  const int patience = patience_milliseconds();
  CommandCounterIncrement();
  for (Try last; !last.locked;) {
    if (!last.busy) {
      last = try_lock_all(wanted, patience, false);
      continue;
    }
    const WantedLock first = *last.busy;
    const TimestampTz began = GetCurrentTimestamp();
    wait_long([&] { take(first); },
              [&] {
                // A writer that queued behind that wait may be about to look for a deadlock. Find
                // it sooner.
                const bool was_long =
                    TimestampDifferenceExceeds(began, GetCurrentTimestamp(), patience * 2);
                with_value(DeadlockTimeout, was_long ? 1 : DeadlockTimeout,
                           [&] { last = try_lock_all(wanted, patience, true); });
                give_back(first);
              });
  }
}

// A wait for a transaction lasts until it ends, even if it releases the lock. Another command that
// is only trying for its locks may give this one back and then wait for the caller. So the lock is
// polled first, for longer than such a try takes.
void wait_for_writers_of(const Vector<Oid>& relations) {
  constexpr long poll_milliseconds = 10;
  const TimestampTz began = GetCurrentTimestamp();
  Vector<VirtualTransactionId> writers = current_writers(relations, nullptr);
  while (!writers.empty() && !TimestampDifferenceExceeds(began, GetCurrentTimestamp(),
                                                         patience_milliseconds() * 3 / 2)) {
    sleep_for(poll_milliseconds);
    writers = current_writers(relations, &writers);
  }
  for (const VirtualTransactionId& writer : writers) {
    wait_long([&] { VirtualXactLock(writer, true); }, [] {});
  }
}

}  // namespace livemv
