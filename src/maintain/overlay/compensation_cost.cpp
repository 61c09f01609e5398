#include "capture/pending.hpp"
#include "maintain/maintain.hpp"
#include "maintain/prepared.hpp"
#include "pg/errors.hpp"

namespace livemv {
namespace {

constexpr Cost startup_cost = 20;

// A change costs what the costliest stage charges for it.
Cost cost_per_change(const LiveView& view) {
  Cost cost = StageTraits{}.cost_per_change;
  const auto look = [&] {
    as_owner(view, [&] {
      for (const Stage& stage : prepared_for(view).program.stages) {
        cost = std::max(cost, stage.kind->traits.cost_per_change);
      }
    });
  };
  // Compiling can fail. Then so does compensation, and the reader gets the sources.
  if (view.prepared == nullptr) {
    attempt(look);
  } else {
    look();
  }
  return cost;
}

void add_costs(const LiveView& view, Snapshot snapshot, Map<Oid, Cost>& costs) {
  check_stack_depth();
  if (!view.can.has_stages || !costs.emplace(view.relid, startup_cost).second) return;
  for (const Oid relid : view.upstream) {
    const LiveView* upstream = find_live_view(relid);
    if (upstream != nullptr && upstream->on_stale() != OnStale::serve) {
      add_costs(*upstream, snapshot, costs);
    }
  }
  const auto changes = static_cast<double>(IsInParallelMode() ? 0 : estimate_pending(view));
  if (changes == 0) return;
  costs[view.relid] += changes * cost_per_change(view);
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
