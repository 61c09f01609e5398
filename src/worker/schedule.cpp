// | view                       | is due                                               |
// |----------------------------|------------------------------------------------------|
// | immediate                  | as soon as it has fallen behind                      |
// | deferred                   | as soon as it has a change                           |
// | with refresh_every         | that long after its oldest change, unless immediate  |
// | drifting, on a schedule    | also that long after its last refresh                |
// | manual, with no schedule   | never                                                |
//
// All of it follows from the journal, so a schedule survives a restart and a promotion.
#include "worker/schedule.hpp"

#include "capture/journal.hpp"
#include "worker/roster.hpp"

namespace livemv {
namespace {

constexpr TimestampTz at_once = 0;

// Whether its result can change with no write that capture sees.
bool drifts(const LiveView& view, Snapshot snapshot) {
  if (view.definition->unstable != nullptr || view.definition->has_foreign_table) return true;
  bool noted = false;
  const Journal journal(view, Journal::Access::peek);
  if (!journal.is_open()) return noted;
  journal.scan(snapshot, EntryKind::refreshed, [&](const Entry& entry) {
    noted = entry.note != nullptr;
    return true;
  });
  return noted;
}

// Unlike backlog(), this does not read the log, which a long schedule lets grow.
TimestampTz last_recomputed(const LiveView& view, Snapshot snapshot) {
  TimestampTz at = at_once;
  const Journal journal(view, Journal::Access::peek);
  if (!journal.is_open()) return GetCurrentTimestamp();
  journal.scan(snapshot, EntryKind::refreshed, [&](const Entry& entry) {
    at = entry.at;
    return true;
  });
  return at;
}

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

TimestampTz due_for_changes(const LiveView& view, const Freshness& own, Snapshot snapshot) {
  const Options& options = view.options;
  if (own.standing == Standing::fresh) return roster::never;
  if (options.maintenance == Maintenance::immediate) return at_once;
  if (!options.refresh_every)
    return options.maintenance == Maintenance::deferred ? at_once : roster::never;
  // A marker that a writer held outlives the refresh, and keeps its age.
  const TimestampTz oldest = std::max(own.since.value_or(at_once), last_recomputed(view, snapshot));
  return after(oldest, *options.refresh_every);
}

}  // namespace

Duty duty_to(const LiveView& view, Snapshot snapshot) {
  // A view upstream has its own turn, and its fold then hands this one its changes.
  const Freshness own = own_freshness(view, snapshot);
  TimestampTz due = due_for_changes(view, own, snapshot);
  if (view.options.refresh_every && drifts(view, snapshot)) {
    due = std::min(due, after(last_recomputed(view, snapshot), period_against_drift(view.options)));
  }
  return {due, own};
}

}  // namespace livemv
