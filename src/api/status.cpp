// livemv.status, livemv.progress, is_fresh and explain_maintenance.
#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "api/result.hpp"
#include "capture/freshness.hpp"
#include "capture/horizon.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/pace.hpp"
#include "catalog/progress.hpp"
#include "catalog/side_relation.hpp"
#include "catalog/statistics.hpp"
#include "locking/fold_locks.hpp"
#include "maintain/maintain.hpp"
#include "maintain/private_errors.hpp"
#include "pg/errors.hpp"
#include "pg/locks.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"
#include "shards/reports.hpp"

namespace livemv {
namespace {

template <std::integral T>
std::optional<Datum> interval_of(std::optional<T> microseconds) {
  if (!microseconds) return std::nullopt;
  auto* interval = create<Interval>();
  interval->time = static_cast<int64>(*microseconds);
  return DirectFunctionCall1(interval_justify_hours, IntervalPGetDatum(interval));
}

// Runs `work` if all of the relations can be locked at once, and lets them go again.
void if_unlocked(const Vector<Oid>& relations, FunctionRef<void()> work) {
  List* wanted = NIL;
  for (const Oid relid : relations) wanted = lappend_oid(wanted, relid);
  if (!try_lock(wanted)) return;
  work();
  unlock(wanted);
}

// The size includes the relation's TOAST table and indexes, but leaves out whatever is locked.
int64 bytes_of(Oid relid) {
  int64 bytes = 0;
  if_unlocked({relid}, [&] {
    Relation relation = try_relation_open(relid, NoLock);
    if (relation == nullptr) return;
    bytes = int64{RelationGetNumberOfBlocks(relation)} * BLCKSZ;
    const Oid toast = relation->rd_rel->reltoastrelid;
    relation_close(relation, NoLock);
    if (OidIsValid(toast)) bytes += bytes_of(toast);
    for (const Oid index : indexes_of(relid)) bytes += bytes_of(index);
  });
  return bytes;
}

int64 storage_bytes(const LiveView& view) {
  int64 bytes = 0;
  for (const Oid side : side_relations_of(view.id)) bytes += bytes_of(side);
  for (const Oid index : indexes_of(view.relid)) {
    if (view_served_by(index)) bytes += bytes_of(index);
  }
  return bytes;
}

const char* costliest_strategy(const LiveView& view) {
  if (view.definition->refusal) return nullptr;
  if (view.can.mode == Maintenance::manual) return strategy_names.back().data();
  const auto* costliest = strategy_names.begin();
  bool known = false;
  if_unlocked(view.definition->relations, [&] {
    known = attempt([&] {
              for (const Strategy& strategy : explain_strategies(*view.definition)) {
                costliest = std::max(costliest, std::ranges::find(strategy_names, strategy.name));
              }
            }) == nullptr;
  });
  return known && costliest != strategy_names.end() ? costliest->data() : nullptr;
}

// What `auto` does with a write to the view's sources now, and why.
const char* policy_of(const LiveView& view) {
  const char* unstable = view.definition->unstable != nullptr
                             ? view.definition->unstable
                             : "it reads a table whose writes cannot be seen";
  if (view.problem != nullptr) return psprintf("writers mark it stale: %s", view.problem);
  if (view.can.is_sharded) return "each shard has a view of its own";
  if (view.can.mode == Maintenance::manual)
    return psprintf("it follows its schedule: %s", unstable);
  if (!view.can.follows_writes) return psprintf("the worker recomputes it: %s", unstable);
  if (must_keep_up(view))
    return "writers always fold it: a table with constraints or triggers reads it";
  if (view.can.mode == Maintenance::immediate)
    return "writers always fold it: livemv is not preloaded";
  const std::optional<Lag> why = why_writers_rest(view.relid);
  return why ? psprintf("the worker folds it: %s", describe(*why))
             : "writers fold it when that is cheap and uncontended";
}

// pg_monitor is a member of pg_read_all_stats.
bool may_watch(Oid role) {
  return has_privs_of_role(GetUserId(), role) ||
         has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
}

// The counts reveal how much is written to the sources, and when those are read.
bool may_see_counts(const LiveView& view) {
  return may_watch(view.owner) || may_see_errors(GetUserId(), view);
}

// What can be read only under the view's lock.
struct State {
  std::optional<bool> fresh;
  const char* stale_reason = "it is locked";
  std::optional<int64> lag;
  std::optional<uint64> pending;
  Backlog backlog;
};

State state_of(const LiveView& view) {
  const Freshness found = exact_freshness(view, GetActiveSnapshot());
  State state{found.standing == Standing::fresh, found.reason, {}, {}, {}};
  state.backlog = backlog(view, GetActiveSnapshot());
  state.pending = count_logged(view, GetActiveSnapshot());
  if (found.standing == Standing::fresh) {
    state.lag = 0;
  } else if (found.since) {
    state.lag = std::max<int64>(GetCurrentTimestamp() - *found.since, 0);
  }
  if (state.backlog.last_error != nullptr && !may_see_errors(GetUserId(), view)) {
    state.backlog.last_error = "<insufficient privilege>";
  }
  return state;
}

}  // namespace

LIVEMV_ENTRY(livemv_is_fresh) {
  const Oid view = PG_GETARG_OID(0);
  require_materialized_view(view);
  LockRelationOid(view, AccessShareLock);
  const LiveView& live = require_live_view(view);
  if (live.can.is_sharded) PG_RETURN_BOOL(status_of_shards(live).stale_reason == nullptr);
  PG_RETURN_BOOL(exact_freshness(live, GetActiveSnapshot()).standing == Standing::fresh);
}

LIVEMV_ENTRY(livemv_live_views) {
  ResultRows rows(fcinfo);
  AcceptInvalidationMessages();
  for (const Oid view : all_live_views()) rows.add({view});
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_status_of) {
  ResultRows rows(fcinfo);
  const Oid relid = PG_GETARG_OID(0);
  State state;
  if_unlocked({relid}, [&] {
    if (const LiveView* view = find_live_view(relid)) state = state_of(*view);
  });
  const LiveView* view = find_live_view(relid);
  if (view == nullptr) PG_RETURN_VOID();

  const Options& options = view->options;
  if (view->can.is_sharded) {
    // Each node hides what this role may not see.
    const ShardStatus all = status_of_shards(*view);
    rows.add({name_of(options.maintenance),
              all.strategy,
              all.stale_reason == nullptr,
              all.stale_reason,
              interval_of(all.lag),
              all.pending,
              all.rewrites,
              all.last_error,
              all.failed_at,
              all.refreshed_at,
              all.folds,
              interval_of(all.fold_time),
              all.rows_written,
              all.recomputations,
              all.collisions,
              all.storage_bytes,
              options.rewrite,
              name_of(view->on_stale()),
              interval_of(options.max_staleness),
              interval_of(options.refresh_every),
              interval_of(std::optional(options.fold_timeout))});
    PG_RETURN_VOID();
  }
  const bool shows_counts = may_see_counts(*view);
  const auto if_shown = [&](std::optional<uint64> count) {
    return shows_counts ? count : std::nullopt;
  };
  rows.add({name_of(options.maintenance),
            costliest_strategy(*view),
            state.fresh,
            state.stale_reason,
            interval_of(state.lag),
            if_shown(state.pending),
            if_shown(counted(relid, Counter::rewrites)),
            state.backlog.last_error,
            state.backlog.failed_at,
            state.backlog.refreshed_at,
            if_shown(counted(relid, Counter::folds)),
            interval_of(if_shown(counted(relid, Counter::fold_microseconds))),
            if_shown(counted(relid, Counter::rows_written)),
            if_shown(counted(relid, Counter::recomputations)),
            if_shown(counted(relid, Counter::collisions)),
            if_shown(storage_bytes(*view)),
            options.rewrite,
            name_of(view->on_stale()),
            interval_of(options.max_staleness),
            interval_of(options.refresh_every),
            interval_of(std::optional(options.fold_timeout))});
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_policy_of) {
  const LiveView* view = find_live_view(PG_GETARG_OID(0));
  if (view == nullptr || view->options.maintenance != Maintenance::automatic) PG_RETURN_NULL();
  PG_RETURN_TEXT_P(cstring_to_text(policy_of(*view)));
}

LIVEMV_ENTRY(livemv_retention_of) {
  ResultRows rows(fcinfo);
  const Oid relid = PG_GETARG_OID(0);
  const LiveView* view = find_live_view(relid);
  if (view == nullptr) PG_RETURN_VOID();
  std::optional<TimestampTz> frozen_before;
  std::optional<uint64> late_changes;
  if_unlocked({relid}, [&] {
    const LiveView* locked = find_live_view(relid);
    const std::optional<Horizon> horizon = locked != nullptr ? Horizon::of(*locked) : std::nullopt;
    if (horizon) frozen_before = horizon->instant();
    if (horizon && may_see_counts(*locked)) late_changes = horizon->late_changes();
  });
  rows.add({frozen_before, late_changes, interval_of(view->options.keep_changes)});
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_work_in_progress) {
  ResultRows rows(fcinfo);
  for (const Progress& work : all_progress()) {
    if (may_watch(work.role) || acts_as_owner(GetUserId(), work.view)) {
      rows.add({work.pid, work.view, work.command, work.phase, work.rows, work.started});
    } else {
      const Field hidden{std::optional<Datum>()};
      rows.add({work.pid, hidden, hidden, hidden, hidden, hidden});
    }
  }
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_explain_maintenance) {
  ResultRows rows(fcinfo);
  const Oid view = PG_GETARG_OID(0);
  require_materialized_view(view);
  LockRelationOid(view, AccessShareLock);
  require_materialized_view(view);

  const Definition& definition = *analyze_view(view);
  if (definition.refusal) {
    const std::optional<int64> none;
    rows.add(
        {none, "refused", definition.refusal->cause, text_array({}), none, none, text_array({})});
    PG_RETURN_VOID();
  }
  for (const Strategy& strategy : estimate_strategies(definition)) {
    const WriteEstimate& estimate = strategy.rows;
    const auto shown = [&](double count) {
      return estimate.lacks_rights ? std::nullopt
                                   : std::optional(static_cast<int64>(std::min(count, 1e18)));
    };
    rows.add({strategy.source, strategy.name, strategy.reason, text_array(strategy.missing_indexes),
              shown(estimate.typical), shown(estimate.worst),
              text_array(estimate.helpful_indexes)});
  }
  PG_RETURN_VOID();
}

}  // namespace livemv
