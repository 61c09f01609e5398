// A worker runs rounds for as long as its database keeps it busy, then tells the launcher when it
// is next needed and disconnects.
#include "catalog/wake.hpp"
#include "worker/round.hpp"

namespace livemv {
namespace {

// Changes are cheaper to fold in batches. So from the start of one round to the next is twice as
// long as the round took, and twenty times while commits keep coming, but between these two.
constexpr int64 shortest_interval = USECS_PER_SEC / 100;
constexpr int64 longest_interval = USECS_PER_SEC / 5;
// A round of many views is longer than that. While commits keep coming, each view is then followed
// by a pause of three times as long as it took, up to this. Haste prevents both waits.
constexpr int64 longest_pause = USECS_PER_SEC / 10;
// Commits have stopped coming if there was none for so long.
constexpr int64 lull = USECS_PER_SEC / 25;
// How long a worker stays for work that may come.
constexpr int64 idle_time = 2 * USECS_PER_SEC;
constexpr int64 tidy_interval = USECS_PER_SEC;

// Sets what the worker relies on, whatever the database's defaults are.
void fix_settings() {
  constexpr std::array<std::pair<const char*, const char*>, 9> settings{{
      {"application_name", "livemv worker"},
      {"default_transaction_isolation", "read committed"},
      {"default_transaction_read_only", "off"},
      {"livemv.on_stale", ""},
      {"lock_timeout", "200ms"},
      {"search_path", "pg_catalog, pg_temp"},
      {"stats_fetch_consistency", "none"},
      // A fold that a failover loses is simply done again, and it holds a lock while it commits.
      {"synchronous_commit", "local"},
      {"transaction_timeout", "0"},
  }};
  for (const auto& [name, value] : settings) {
    if (GetConfigOption(name, true, false) != nullptr)
      SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
  }
}

void sleep_until(TimestampTz time, FunctionRef<bool()> is_cut_short) {
  while (!is_cut_short()) {
    QueryCancelPending = false;  // there is nothing to cancel
    CHECK_FOR_INTERRUPTS();
    const long milliseconds = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), time);
    // A sleep can be longer than idle_time only if the clock was set back.
    if (milliseconds <= 0 || milliseconds > idle_time / 1000) return;
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
              PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
  }
}

class Worker {
 public:
  roster::Report run() {
    while (may_work()) {
      const TimestampTz began = GetCurrentTimestamp();
      const bool has_views = work();
      if (!may_work()) break;
      if (!has_views || roster::should_leave() || !wait_for_work(began)) {
        tidy();
        return report_;
      }
    }
    return {.turned_off = true};
  }

 private:
  bool work() {
    MemoryContextReset(round_context_);
    const InContext in(round_context_);
    hasty_wakeups_ = wakeups(MyDatabaseId, Haste::at_once);
    report_.wakeups = wakeups(MyDatabaseId);
    roster::begin_round();
    uint32 seen = report_.wakeups;
    const Round round = run_round([&](int64 spent) {
      let_changes_gather(seen, GetCurrentTimestamp() + std::min(3 * spent, longest_pause));
      seen = wakeups(MyDatabaseId);
    });
    report_.next_due = round.next_due;
    untidy_.insert(round.refreshed.begin(), round.refreshed.end());
    if (GetCurrentTimestamp() >= next_tidy_) tidy();
    roster::end_round();
    pgstat_report_stat(false);
    pgstat_report_activity(STATE_IDLE, nullptr);
    return round.has_views;
  }

  // Tidying takes at most a tenth of the time, even if an old snapshot keeps VACUUM from helping.
  void tidy() {
    const InContext in(round_context_);
    const TimestampTz began = GetCurrentTimestamp();
    pgstat_report_stat(true);
    for (const Oid view : untidy_) tidy_side_relations(view);
    untidy_.clear();
    tidy_log();
    next_tidy_ = began + std::max(tidy_interval, 10 * (GetCurrentTimestamp() - began));
  }

  bool is_hurried() const { return wakeups(MyDatabaseId, Haste::at_once) != hasty_wakeups_; }

  // Sleeps for as long as there are commits, of which `seen` counts the earlier ones.
  void let_changes_gather(uint32 seen, TimestampTz end) const {
    while (!is_hurried() && GetCurrentTimestamp() < end &&
           std::exchange(seen, wakeups(MyDatabaseId)) != wakeups(MyDatabaseId))
      sleep_until(std::min(end, GetCurrentTimestamp() + lull), [] { return false; });
  }

  // Waits for more work, and returns false if none comes soon.
  bool wait_for_work(TimestampTz round_began) const {
    const int64 spent = GetCurrentTimestamp() - round_began;
    const auto after = [&](int factor) {
      return round_began + std::clamp(factor * spent, shortest_interval, longest_interval);
    };
    sleep_until(after(2), [] { return false; });
    let_changes_gather(report_.wakeups, after(20));
    const TimestampTz deadline = GetCurrentTimestamp() + idle_time;
    const auto is_woken = [&] {
      return be_ready_for_wakeup(), wakeups(MyDatabaseId) != report_.wakeups;
    };
    for (;;) {
      const TimestampTz now = GetCurrentTimestamp();
      if (now >= report_.next_due || is_woken() || !may_work()) return true;
      if (now >= deadline || roster::should_leave()) return false;
      sleep_until(std::min(report_.next_due, now + longest_interval), is_woken);
    }
  }

  MemoryContext round_context_ = create_context(CurrentMemoryContext, "livemv round");
  roster::Report report_;
  uint32 hasty_wakeups_ = 0;
  Set<Oid> untidy_;
  TimestampTz next_tidy_ = GetCurrentTimestamp() + tidy_interval;
};

}  // namespace

extern "C" PGDLLEXPORT void livemv_worker_main(Datum /*argument*/) {
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();

  roster::Ticket ticket{};
  memcpy(&ticket, MyBgworkerEntry->bgw_extra, sizeof(ticket));
  const std::optional<Oid> database = roster::sit(ticket);
  if (!database) return;
  BackgroundWorkerInitializeConnectionByOid(*database, InvalidOid, 0);
  fix_settings();
  listen_for_wakeups();

  MemoryContextSwitchTo(create_context(TopMemoryContext, "livemv worker"));
  roster::leave(Worker().run());
}

}  // namespace livemv
