// | view                       | is due                                               |
// |----------------------------|------------------------------------------------------|
// | auto or immediate          | as soon as it has fallen behind                      |
// | deferred                   | as soon as it has a change                           |
// | with refresh_every         | that long after its oldest change, unless those two  |
// | drifting, on a schedule    | also that long after its last refresh                |
// | following the clock        | also once that changes a row; see `tick_period`      |
// | manual, with no schedule   | never                                                |
//
// All of it follows from the journal, so a schedule survives a restart and a promotion.
#include "worker/schedule.hpp"

#include "capture/journal.hpp"
#include "worker/roster.hpp"

namespace livemv {
namespace {

constexpr TimestampTz at_once = 0;
// The least time between two ticks of a view that no schedule holds back.
constexpr int64 tick_period = USECS_PER_SEC;

TimestampTz after(TimestampTz start, int64 interval) {
  return interval < roster::never - start ? start + interval : roster::never;
}

// The refresh has to end within max_staleness, so it starts well before.
int64 period_against_drift(const Options& options) {
  if (!options.max_staleness) return *options.refresh_every;
  const int64 bound = *options.max_staleness;
  const int64 margin = std::max(bound / 4, std::min(bound / 2, 2 * USECS_PER_SEC));
  return std::min(*options.refresh_every, bound - margin);
}

TimestampTz due_for_changes(const LiveView& view, const Freshness& own, TimestampTz refreshed_at) {
  const Options& options = view.options;
  if (own.standing == Standing::fresh) return roster::never;
  if (!view.can.worker_folds) return roster::never;
  if (view.can.writers_fold || !options.refresh_every) return at_once;
  // A marker that a writer held outlives the refresh, and keeps its age.
  const TimestampTz oldest = std::max(own.since.value_or(at_once), refreshed_at);
  return after(oldest, *options.refresh_every);
}

}  // namespace

Duty duty_to(const LiveView& view, Snapshot snapshot) {
  // A view upstream has its own turn, and its fold then hands this one its changes.
  const Freshness own = own_freshness(view, snapshot);
  // A view whose journal is locked waits for a whole period.
  const Journal journal(view, Access::peek);
  Entry refreshed{.kind = EntryKind::refreshed, .at = GetCurrentTimestamp()};
  const bool follows_clock = view.definition->follows_clock;
  if ((view.options.refresh_every || follows_clock) && journal.is_open()) {
    refreshed = journal.first(snapshot, refreshed.kind).value_or(Entry{.at = at_once});
  }
  TimestampTz due = due_for_changes(view, own, refreshed.at);
  const bool is_scheduled = view.options.refresh_every.has_value();
  const bool ticks =
      follows_clock && view.can.has_stages && (view.can.writers_fold || !is_scheduled);
  if (is_scheduled &&
      (!view.can.follows_writes || refreshed.drift != nullptr || (follows_clock && !ticks))) {
    due = std::min(due, after(refreshed.clock(), period_against_drift(view.options)));
  }
  return {due, ticks ? after(refreshed.clock(), tick_period) : roster::never, own};
}

}  // namespace livemv
