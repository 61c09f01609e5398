#include "capture/pending.hpp"
#include "maintain/maintain.hpp"
#include "maintain/prepared.hpp"
#include "pg/errors.hpp"

namespace livemv {
namespace {

// One unit of the planner's is some 5 microseconds. A change takes one or two of those through
// linear and algebraic stages, and starts an executor or two in a keyed one.
constexpr Cost startup_cost = 20;
constexpr Cost cost_per_change = 0.25;
constexpr Cost cost_per_keyed_change = 5;

bool has_slices(const LiveView& view) {
  bool found = false;
  const auto look = [&] {
    as_owner(view, [&] {
      for (const Stage& stage : prepared_for(view).program.stages) {
        found |= std::holds_alternative<Keyed>(stage.how) && !stage.key.empty();
      }
    });
  };
  // Compiling can fail. Then so does compensation, and the reader gets the sources.
  if (view.program == nullptr) {
    attempt(look);
  } else {
    look();
  }
  return found;
}

void add_costs(const LiveView& view, Snapshot snapshot, Map<Oid, Cost>& costs) {
  check_stack_depth();
  if (view.problem != nullptr || !costs.emplace(view.relid, startup_cost).second) return;
  for (const Oid relid : view.upstream) {
    const LiveView* upstream = find_live_view(relid);
    if (upstream != nullptr && upstream->on_stale() != OnStale::serve) {
      add_costs(*upstream, snapshot, costs);
    }
  }
  const Journal journal(view, Journal::Access::peek);
  if (!journal.is_open() || IsInParallelMode()) return;
  const PendingChanges pending(view, journal, snapshot);
  double changes = 0;
  for (int source = 0; source < std::ssize(view.definition->inputs()); ++source) {
    changes += static_cast<double>(pending.count(source));
  }
  if (changes == 0 || view.options.maintenance == Maintenance::manual) return;
  costs[view.relid] += changes * (has_slices(view) ? cost_per_keyed_change : cost_per_change);
}

}  // namespace

Cost compensation_cost(const LiveView& view, Snapshot snapshot) {
  Map<Oid, Cost> costs;
  add_costs(view, snapshot, costs);
  Cost total = 0;
  for (const auto& [relid, cost] : costs) total += cost;
  return total;
}

}  // namespace livemv
