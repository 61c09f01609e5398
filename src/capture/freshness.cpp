#include "capture/freshness.hpp"

#include "capture/journal_memo.hpp"
#include "capture/pending.hpp"
#include "capture/source_keys.hpp"
#include "capture/source_versions.hpp"
#include "capture/writes_under_way.hpp"
#include "catalog/settings.hpp"

namespace livemv {
namespace {

// Gathers findings. The worst gives the reason, and one of unknown age leaves no bound on the rest.
class Findings {
 public:
  void add(const Freshness& finding) {
    if (finding.standing == Standing::fresh) return;
    Assert(finding.reason != nullptr);
    if (result_.standing == Standing::fresh) {
      result_.since = finding.since;
      result_.only_by_clock = finding.only_by_clock;
    } else {
      result_.only_by_clock &= finding.only_by_clock;
      result_.since = std::min(result_.since, finding.since);  // unset sorts first
    }
    if (finding.standing > result_.standing) {
      result_.standing = finding.standing;
      result_.reason = finding.reason;
    }
    result_.own_changes |= finding.own_changes;
  }
  void stale(const char* reason, std::optional<TimestampTz> since = {}) {
    add({Standing::stale, reason, since});
  }
  void distrust_keys() { result_.keys_hold = false; }
  const Freshness& result() const { return result_; }

 private:
  Freshness result_;
};

const char* reason_to_distrust(const LiveView& view) {
  if (!view.populated) return "it is not populated";
  if (view.problem != nullptr) return view.problem;
  if (settings::paused()) return "livemv.paused is on";
  if (is_being_computed(view.relid)) return "it is being computed";
  return nullptr;
}

// A manual view has no side relations to fold with, whatever it logged in another mode.
Standing standing_with_changes(const LiveView& view) {
  return view.can.has_stages ? Standing::pending : Standing::stale;
}

void examine_transaction(const LiveView& view, Snapshot snapshot, Findings& findings) {
  const auto own = [&](Standing standing, const char* reason) {
    findings.add({standing, reason, GetCurrentTransactionStartTimestamp(), false, true});
  };
  const Debt debt = debt_to(view);
  if (debt.unchecked || own_writes_may_break_keys()) findings.distrust_keys();
  if (debt.refreshed_by && (debt.refreshed_ahead || *debt.refreshed_by >= snapshot->curcid)) {
    findings.stale("this transaction refreshed it after taking its snapshot");
  }
  if (debt.must_recompute != nullptr) own(Standing::stale, debt.must_recompute);
  if (debt.has_changes) {
    own(sees_own_changes(snapshot) ? standing_with_changes(view) : Standing::stale,
        "this transaction has changed a source");
  }
  if (has_uncaptured_writes(view)) own(Standing::stale, "a write to a source is under way");
}

void examine_foreign_tables(const LiveView& view, const Entry& refreshed, Findings& findings) {
  const std::optional<const char*> versions = source_versions(view);
  const char* kind = view.definition->kind_of_unseen();
  if (!versions || refreshed.versions == nullptr) {
    findings.stale(psprintf("it reads %s whose version is not known", kind), refreshed.at);
  } else if (strcmp(*versions, refreshed.versions) != 0) {
    findings.stale(psprintf("%s has a new version", kind), refreshed.at);
  }
}

// Reads only each source's first few rows. Those that follow were committed after the last of them
// began. Behind a long run of other views' rows, it is enough that the view has something pending.
void examine_log(const LiveView& view, const Journal& journal, Snapshot snapshot, bool failed,
                 Findings& findings) {
  constexpr int most_rows = 8;
  constexpr int most_rows_of_others = 64;
  const Log log(Access::peek);
  if (!log.serves(snapshot)) return findings.stale("the log is locked, or was rewritten");
  const LogPosition position(journal.position(snapshot));
  bool is_pending = pending_totals(view.relid).changes > 0;
  for (const Source& source : view.definition->inputs()) {
    int rows = 0;
    int others = 0;
    log.scan_unseen(log_key(source), position, snapshot, [&](const LogRow& row) {
      const Listener* listener = row.listener(view.relid);
      is_pending |= listener != nullptr;
      const bool is_last =
          listener != nullptr ? ++rows == most_rows : ++others >= most_rows_of_others && is_pending;
      const Lag why = failed ? Lag::failed : (listener != nullptr ? listener->why : Lag::deferred);
      if (listener != nullptr || is_last)
        findings.add({Standing::pending, describe(why), is_last ? row.began : row.at});
      return !is_last;
    });
  }
}

enum class Drift { counts, ignored };

void examine_journal(const LiveView& view, Snapshot snapshot, Drift drift, Findings& findings) {
  const Journal journal(view, Access::peek);
  std::optional<Entry> refreshed = recall_journal(view.journal, snapshot);
  if (!refreshed && !journal.is_open()) return findings.stale("its journal is missing or locked");
  if (!refreshed && !journal.sees_latest_generation(snapshot)) {
    return findings.stale("it or a source was replaced after this snapshot was taken");
  }
  bool failed = false;
  const auto examine = [&](const Entry& entry) {
    if (entry.kind == EntryKind::refreshed) refreshed = entry;
    if (entry.kind == EntryKind::marker || entry.kind == EntryKind::old_log)
      findings.stale(entry.reason, entry.at);
    if (entry.kind == EntryKind::lost_range)
      findings.add({standing_with_changes(view), describe(Lag::members), entry.at});
    if (entry.kind == EntryKind::unchecked) findings.distrust_keys();
    if (entry.kind == EntryKind::failure) failed = true;
    return entry.kind != EntryKind::old_log;
  };
  if (!refreshed) {
    journal.scan_state(snapshot, examine);
    if (view.can.takes_changes) examine_log(view, journal, snapshot, failed, findings);
  }
  if (const char* fault = fault_in_refresh(view, refreshed)) return findings.stale(fault);
  if (drift == Drift::ignored) return;
  if (view.definition->unstable != nullptr)
    findings.stale(view.definition->unstable, refreshed->at);
  if (view.definition->follows_clock &&
      refreshed->clock() != GetCurrentTransactionStartTimestamp()) {
    findings.add({standing_with_changes(view), "the clock has moved", refreshed->clock(),
                  view.can.has_stages});
  }
  if (view.definition->has_foreign_table) {
    examine_foreign_tables(view, *refreshed, findings);
  } else if (refreshed->drift != nullptr) {
    findings.stale(refreshed->drift, refreshed->at);
  }
}

// False if nothing about the view can be trusted.
bool examine_alone(const LiveView& view, Snapshot snapshot, Drift drift, Findings& findings) {
  if (const char* reason = reason_to_distrust(view)) {
    findings.stale(reason);
    return false;
  }
  examine_transaction(view, snapshot, findings);
  examine_journal(view, snapshot, drift, findings);
  return true;
}

// Looks at each view upstream once, however many ways lead to it.
class Examination {
 public:
  explicit Examination(Snapshot snapshot) : snapshot_(snapshot) {}

  Freshness of(const LiveView& view) {
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    Findings findings;
    if (!examine_alone(view, snapshot_, Drift::counts, findings)) return findings.result();
    for (const Oid relid : view.upstream) {
      if (!inherited_.contains(relid)) inherited_.emplace(relid, inherited_from(relid));
      findings.add(inherited_.at(relid));
    }
    return findings.result();
  }

 private:
  // A view that reads another is right only if it shows what a read of that one by name would.
  Freshness inherited_from(Oid relid) {
    const LiveView* upstream = find_live_view(relid);
    if (upstream == nullptr) return {};
    const OnStale on_stale = settings::on_stale().value_or(upstream->on_stale());
    if (on_stale == OnStale::serve && upstream->on_stale() == OnStale::serve) return {};
    Freshness finding = of(*upstream);
    if (finding.standing == Standing::fresh) return finding;
    if (on_stale != OnStale::compute && !finding.only_by_clock) finding.standing = Standing::stale;
    finding.reason = psprintf("it reads %s, which is not fresh", upstream->name);
    return finding;
  }

  Snapshot snapshot_;
  Map<Oid, Freshness> inherited_;
};

}  // namespace

Freshness freshness(const LiveView& view, Snapshot snapshot) {
  return Examination(snapshot).of(view);
}

Freshness own_freshness(const LiveView& view, Snapshot snapshot) {
  Findings findings;
  examine_alone(view, snapshot, Drift::ignored, findings);
  return findings.result();
}

Backlog backlog(const LiveView& view, Snapshot snapshot) {
  Backlog result;
  const Journal journal(view, Access::peek);
  if (!journal.is_open()) return result;
  journal.scan_state(snapshot, [&](const Entry& entry) {
    if (entry.kind == EntryKind::refreshed) result.refreshed_at = entry.at;
    if (entry.kind == EntryKind::failure) {
      result.failed_at = entry.at;
      result.last_error = entry.reason;
    }
    return true;
  });
  return result;
}

std::optional<uint64> count_logged(const LiveView& view, Snapshot snapshot) {
  uint64 changes = 0;
  const Journal journal(view, Access::peek);
  if (!journal.is_open() || journal.first(snapshot, EntryKind::marker)) return changes;
  journal.scan(snapshot, EntryKind::lost_range, [&](const Entry&) { return ++changes, true; });
  const bool is_read = scan_log(view, journal, snapshot, [&](const LogRow& row) {
    changes += row.changes;
    return true;
  });
  return is_read ? std::optional(changes) : std::nullopt;
}

std::optional<uint64> recorded_fingerprint(const LiveView& view) {
  const Journal journal(view, Access::peek);
  const auto refreshed =
      journal.is_open() ? journal.first(SnapshotSelf, EntryKind::refreshed) : std::nullopt;
  return refreshed ? std::optional(refreshed->fingerprint) : std::nullopt;
}

bool carry_refresh_over(const LiveView& view, uint64 from) {
  const Journal journal(view, Access::write);
  if (!journal.is_open()) return false;
  std::optional<Entry> refreshed = journal.first(SnapshotSelf, EntryKind::refreshed);
  if (!refreshed || refreshed->fingerprint != from) return false;
  refreshed->fingerprint = view.definition->fingerprint;
  refreshed->keys = 0;
  refreshed->versions = nullptr;
  journal.replace(*refreshed);
  CommandCounterIncrement();
  return true;
}

void record_failure(const LiveView& view, const char* message) {
  const Journal journal(view, Access::write);
  if (!journal.is_open()) return;
  journal.replace({.kind = EntryKind::failure, .at = GetCurrentTimestamp(), .reason = message});
}

}  // namespace livemv
