#include "capture/pending.hpp"
#include "maintain/maintain.hpp"
#include "maintain/prepared.hpp"
#include "pg/errors.hpp"

namespace livemv {
namespace {

constexpr Cost startup_cost = 20;
// This is the cost of reading a change and dropping it. How many changes pass a reader's conditions
// is not known, so the estimate takes it that none does, and leaves the rest to the deadline.
constexpr Cost cost_per_dropped_change = 0.05;
// The planner overrates a lookup of cached rows several times over. So a query that has no need of
// the view uses it only if compensation was measured to be this much faster.
constexpr double margin = 4;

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

void add_costs(const LiveView& view, bool has_conditions, Map<Oid, Cost>& costs) {
  check_stack_depth();
  if (!view.can.has_stages || !costs.emplace(view.relid, startup_cost).second) return;
  for (const Oid relid : view.upstream) {
    const LiveView* upstream = find_live_view(relid);
    if (upstream != nullptr && upstream->on_stale() != OnStale::serve) {
      add_costs(*upstream, has_conditions, costs);
    }
  }
  const auto changes = static_cast<double>(IsInParallelMode() ? 0 : estimate_pending(view));
  if (changes == 0) return;
  costs[view.relid] += changes * (has_conditions ? cost_per_dropped_change : cost_per_change(view));
}

}  // namespace

Cost compensation_cost(const LiveView& view, const OverlayRequest& request) {
  Map<Oid, Cost> costs;
  add_costs(view, request.conditions != NIL, costs);
  Cost total = 0;
  for (const auto& [relid, cost] : costs) total += cost;
  const auto measured =
      static_cast<double>(recent_compensation_time(view.relid, request.conditions != NIL));
  return std::max(total, measured / microseconds_per_cost * (request.substitutes ? margin : 1));
}

}  // namespace livemv
