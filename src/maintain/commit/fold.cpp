// Brings a view's stored rows up to the latest snapshot, in one of two ways:
//   - a fold of changes runs the stages that they reach, and passes the log rows that it saw;
//   - a recomputation removes the markers, only then takes its snapshot, and runs every stage.
// Either way a stage's delta is written before the next stage runs, and the last one's goes on to
// the views downstream.
//
// Both are refused if the rows would drift. A recomputation then starts again, unwatched, and notes
// why, which keeps the view stale until one that is watched gets through.
//
// A stage computes all its rows, and so may raise an error on one that the server would never have
// reached. A recomputation then runs the definition as written, and leaves the other stages as they
// are. Each later fold is a recomputation, until one raises no error.
#include "maintain/commit/fold.hpp"

#include "capture/feed.hpp"
#include "capture/log_trim.hpp"
#include "capture/source_keys.hpp"
#include "capture/source_versions.hpp"
#include "catalog/lent_code.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/statistics.hpp"
#include "catalog/wake.hpp"
#include "exec/run_query.hpp"
#include "locking/fold_locks.hpp"
#include "maintain/commit/difference.hpp"
#include "maintain/drift.hpp"
#include "maintain/evaluation.hpp"
#include "maintain/storage/apply.hpp"
#include "maintain/storage/space.hpp"
#include "maintain/storage/table_write.hpp"
#include "pg/errors.hpp"
#include "pg/locks.hpp"
#include "pg/nodes.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

// A marker cannot be removed while a committing writer holds it. With `insist` this tries again for
// a moment. Otherwise a view under steady writing would never get back to logging its changes.
void remove_markers(const Journal& journal, bool insist) {
  for (int tries = insist ? 50 : 0; !journal.remove(SnapshotSelf, EntryKind::marker) && tries > 0;
       --tries) {
    pg_usleep(1000);
  }
}

RefreshCounts refill(const LiveView& view, Query* query, Method method, int executor_flags) {
  const Fill fill{view.relid, query, RegisterSnapshot(GetActiveSnapshot()), executor_flags};
  RefreshCounts counts;
  if (method == Method::swap) counts = swap_rows(fill);
  Relation relation = table_open(view.relid, NoLock);
  if (method == Method::swap) {
    outdate_readers(relation, "a view that it reads was refreshed");
    restart_feed(view);
  } else {
    FeedWriter feed(view);
    counts = merge_rows(fill, [&](TupleTableSlot* row, int weight) {
      if (OidIsValid(view.feed))
        feed.add(row_of(row), RelationGetNumberOfAttributes(relation), weight);
      capture_change(relation, weight < 0 ? row : nullptr, weight > 0 ? row : nullptr);
    });
  }
  table_close(relation, NoLock);
  UnregisterSnapshot(fill.snapshot);
  return counts;
}

// A writer's merge must end by its deadline and wait for no lock. Neither a parallel worker nor the
// JIT compiler can be held to that.
RefreshCounts refill_as_asked(const LiveView& view, Query* query, std::optional<Method> method,
                              int executor_flags) {
  if (method) return refill(view, query, *method, executor_flags);
  RefreshCounts counts;
  with_settings({{"max_parallel_workers_per_gather", "0"}, {"jit", "off"}},
                [&] { counts = refill(view, query, Method::merge, executor_flags); });
  return counts;
}

[[noreturn]] void refuse_to_recompute(const LiveView& view) {
  ereport(ERROR, errcode(too_dear), errmsg("recomputing %s would take too long", view.name));
  pg_unreachable();
}

void report(const LiveView& view, const Evaluation& evaluation) {
  if (evaluation.collisions == 0) return;
  count(view.relid, Counter::collisions, evaluation.collisions);
  amend_debt(view.relid, [&](Debt& debt) {
    debt.collision = MemoryContextStrdup(TopTransactionContext, evaluation.collided_column);
  });
}

// Without a replica identity, a logical subscriber could not apply the change, and would stop.
void require_replica_identity(const LiveView& view, const RefreshCounts& counts) {
  if (!view.is_table() || view.has_constraints || counts.deleted == 0) return;
  Relation table = table_open(view.relid, NoLock);
  CheckCmdReplicaIdentity(table, CMD_DELETE);
  if (counts.inserted > 0) CheckCmdReplicaIdentity(table, CMD_UPDATE);
  table_close(table, NoLock);
}

// The horizon keeps the query from computing frozen rows, so finding the late ones takes a run of
// its own. That may fail on what retention has left of a bucket.
Query* definition_as_written(const LiveView& view) {
  const auto query = [&] { return rewritten_for_owner(view.definition->stated); };
  std::optional<Horizon> horizon = Horizon::of(view);
  if (!horizon) return query();
  if (!view.definition->is_volatile)
    attempt([&] { find_late_rows(view.relid, query(), *horizon); });
  horizon->record(view);
  return horizon->with_frozen_rows(query());
}

// With no `pending`, every stage is recomputed. A materialized view's own rows are then left to
// refresh/, which merges them unless `method` says to swap. The last delta of a table that can
// reject rows is left in `write`.
RefreshCounts run_program(const LiveView& view, const PendingChanges* pending,
                          const FoldRequest& request, TableWrite& write) {
  const TimestampTz started = GetCurrentTimestamp();
  const std::optional<Method> method = request.method;
  // Whoever keeps an unseen table may print the query as SQL. Such a view has only one stage.
  const bool as_written = request.as_written || view.definition->has_foreign_table;
  Evaluation evaluation(prepared_for(view), pending, request.ticks);
  const Program& program = evaluation.program();
  std::optional<Horizon> horizon = Horizon::of(view);
  if (horizon) evaluation.stop_at(*horizon);
  RefreshCounts counts;
  for (InputId id = program.source_count(); id < program.input_count(); ++id) {
    if (!program.is_stored(id) || !evaluation.is_reached(id)) continue;
    const bool is_view = id == program.view();
    if (as_written && !is_view) continue;
    Query* stated = as_written ? definition_as_written(view) : nullptr;
    if (is_view && pending == nullptr && !view.is_table()) {
      counts = as_written ? refill_as_asked(view, stated, method, 0)
                          : refill_as_asked(view, sealed(evaluation.standalone_query(id)), method,
                                            EXEC_FLAG_WITH_NO_DATA);
      break;
    }
    {
      StoredRows stored(evaluation.prepared().inputs[id], RowExclusiveLock);
      Delta* change = as_written ? &evaluation.difference(id, stated, stored)
                                 : evaluation.evaluate(id, stored, request.may_recompute);
      if (change == nullptr) refuse_to_recompute(view);
      Delta& delta = *change;
      if (delta.size() == 0) continue;
      if (is_view && OidIsValid(view.feed)) {
        FeedWriter feed(view);
        delta.scan([&](Row row, int64 weight) {
          feed.add(row, program.stage(id).columns->natts, weight);
        });
      }
      if (is_view && view.has_constraints) {
        counts = write.note(delta, stored, program.stage(id));
        break;
      }
      const RefreshCounts written = apply_delta(delta, stored, program.stage(id).key_is_unique);
      if (is_view) {
        counts = written;
        pass_on(stored.table(), delta, program.stage(id).columns->natts);
      }
    }
    see_own_writes();
    // The stages after it are planned with its statistics.
    if (pending == nullptr && method && !is_view)
      analyze_if_grown(view, evaluation.prepared().inputs[id].storage.relation);
  }
  if (pending == nullptr || evaluation.recomputed_a_stage())
    note_recomputation(view.relid, GetCurrentTimestamp() - started);
  if (horizon && horizon->has_left_out()) horizon->record(view);
  report(view, evaluation);
  return counts;
}

bool same_transactions(Snapshot left, Snapshot right) {
  return left->xmax == right->xmax && left->xcnt == right->xcnt &&
         std::is_permutation(left->xip, left->xip + left->xcnt, right->xip);
}

void note_in_transaction(const LiveView& view) {
  settle_changes(view.relid);
  note_latest_snapshot(view);
}

// Takes away the doubts about the sources' foreign keys, which check_keys() then tests. Returns
// the stamp of the keys if there were none.
std::optional<int32> clear_doubts(const LiveView& view, const Journal& journal) {
  std::optional<int32> stamp;
  bool in_doubt = debt_to(view).unchecked;
  journal.scan_state(SnapshotSelf, [&](const Entry& entry) {
    if (entry.kind == EntryKind::refreshed) stamp = entry.keys;
    in_doubt |= entry.kind == EntryKind::unchecked;
    return entry.kind < EntryKind::unchecked;
  });
  if (!in_doubt) return stamp;
  journal.remove(SnapshotSelf, EntryKind::unchecked);
  amend_debt(view.relid, [](Debt& debt) { debt.unchecked = false; });
  return std::nullopt;
}

int32 check_keys(const LiveView& view, const Journal& journal, std::optional<int32> known_to_hold) {
  const Vector<SourceKey> keys = keys_among_sources(*view.definition);
  // No trigger tells of a write that bypasses an unseen table's key.
  bool broken = std::ranges::any_of(keys, [&](const SourceKey& key) {
    const Definition& definition = *view.definition;
    return definition.unseen.contains(definition.sources[key.child].relid) ||
           definition.unseen.contains(definition.sources[key.parent].relid);
  });
  for (const SourceKey& key : keys) {
    if (broken || known_to_hold == stamp_of(keys)) break;
    run_plan(plan_query(orphans_query(*view.definition, key)), nullptr, nullptr, [&](Row) {
      broken = true;
      return false;
    });
  }
  if (broken) journal.mark(nullptr, EntryKind::unchecked);
  return stamp_of(keys);
}

RefreshCounts fold_changes(const LiveView& view, const Journal& journal,
                           const PendingChanges& pending, const FoldRequest& request,
                           TableWrite& write) {
  RefreshCounts counts;
  Entry refreshed = pending.last_refresh();
  bool keys_lapsed = false;
  run_as_owner(view, [&] {
    counts = run_program(view, &pending, request, write);
    keys_lapsed = refreshed.keys != 0 && refreshed.keys != prepared_for(view).keys;
  });
  const TimestampTz now = GetCurrentTransactionStartTimestamp();
  const bool has_ticked =
      request.ticks && view.definition->follows_clock && refreshed.clock() != now;
  if (keys_lapsed) refreshed.keys = 0;
  if (has_ticked) refreshed.ticked_to = now;
  if (keys_lapsed || has_ticked) journal.replace(refreshed);
  pending.has_log() || request.passes_log ? pass_log(view, journal) : clear_pending(view.relid);
  if (!pending.lost_ranges().empty()) journal.remove(GetActiveSnapshot(), EntryKind::lost_range);
  if (pending.last_failure()) journal.remove(GetActiveSnapshot(), EntryKind::failure);
  note_in_transaction(view);
  return counts;
}

Refreshed recompute(const LiveView& view, const Journal& journal, const FoldRequest& request,
                    const char* drift, TableWrite& write) {
  if (!request.may_recompute) refuse_to_recompute(view);
  const std::optional<Method> method = request.method;
  // The problem may be this connection's alone.
  if (view.problem != nullptr && view.can.worker_folds && MyBackendType != B_BG_WORKER)
    wake_worker();
  if (view.is_table() && !view.populated && view.problem != nullptr && journal.is_open()) {
    // A restore must succeed. The table keeps its dump's rows until someone can compute others.
    journal.mark("it has not been computed since it was restored");
    activate_holder(view.relid);
    return {Method::merge, {}};
  }
  if (view.has_constraints && view.problem != nullptr) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("maintained table %s cannot be refreshed: %s", view.name, view.problem));
  }
  const bool has_program = view.can.has_stages;
  // A table that is rewritten or truncated after the snapshot is taken would look empty in it.
  lock_relations_read_by(view);
  remove_markers(journal, has_program && method);
  const std::optional<int32> keys_known = clear_doubts(view, journal);
  Entry refreshed{.kind = EntryKind::refreshed, .at = GetCurrentTransactionStartTimestamp()};
  refreshed.stages_skipped = request.as_written;
  if (view.problem == nullptr) {
    refreshed.fingerprint = view.definition->fingerprint;
    refreshed.drift = drift;
    if (view.definition->has_foreign_table && drift == nullptr)
      refreshed.versions = source_versions(view).value_or(nullptr);
  }

  push_latest_snapshot();
  RefreshCounts counts;
  const bool is_watched = drift == nullptr && may_drift(view);
  const auto compute = [&] {
    counts = has_program ? run_program(view, nullptr, request, write)
                         : refill(view, definition_as_written(view), method.value(), 0);
  };
  as_owner(view, [&] {
    is_watched ? refusing_drift(compute) : compute();
    if (view.problem == nullptr) refreshed.keys = check_keys(view, journal, keys_known);
  });
  if (!has_program) count(view.relid, Counter::recomputations);
  pass_log(view, journal);
  journal.remove(SnapshotSelf, EntryKind::old_log);
  journal.remove(GetActiveSnapshot(), EntryKind::lost_range);
  journal.remove(GetActiveSnapshot(), EntryKind::failure);
  journal.replace(refreshed);
  if (method == Method::swap || !journal.sees_latest_generation(SnapshotSelf)) {
    journal.replace({.kind = EntryKind::generation, .at = refreshed.at});
  }
  if (view.is_table() && !view.populated) activate_holder(view.relid);
  note_in_transaction(view);
  PopActiveSnapshot();
  return {method.value_or(Method::merge), counts};
}

Refreshed fold_or_recompute(const LiveView& view, const FoldRequest& request, const char* drift,
                            TableWrite& write) {
  const Journal journal(view, Access::write);
  std::optional<Refreshed> result;
  if (request.what == Fold::changes) {
    if (request.waits) Log(Access::write).is_open();
    push_latest_snapshot();
    const PendingChanges pending(view, journal, GetActiveSnapshot());
    const char* reason = pending.must_recompute();
    // A writer leaves rows that drift as they are, and a refresh does not.
    if (reason == nullptr && request.method) reason = pending.last_refresh().drift;
    if (reason == nullptr) {
      result = {Method::incremental, fold_changes(view, journal, pending, request, write)};
    } else {
      ereport(DEBUG1, errmsg_internal("livemv: recomputing %s: %s", view.name, reason));
    }
    PopActiveSnapshot();
  }
  return result ? *result : recompute(view, journal, request, drift, write);
}

Refreshed fold_and_write(const LiveView& view, const FoldRequest& request, const char* drift) {
  TableWrite write(view);
  Refreshed result{};
  const auto compute = [&] { result = fold_or_recompute(view, request, drift, write); };
  request.waits ? compute() : without_waiting(compute);
  if (view.problem == nullptr && has_begun_to_lose_partition(view))
    Journal(view, Access::write)
        .add({.kind = EntryKind::marker,
              .at = GetCurrentTimestamp(),
              .reason = "a partition was being detached"});
  require_replica_identity(view, result.counts);
  write.run();
  return result;
}

// Whoever folds changes recomputes after an error, so only a recomputation needs a second try.
Refreshed fold_despite_drift(const LiveView& view, const FoldRequest& request) {
  if (request.what == Fold::changes || !may_drift(view)) {
    return fold_and_write(view, request, nullptr);
  }
  // A function's plan may hold, as a constant, what another function read when it was made.
  if (request.method && !view.definition->functions.empty()) ResetPlanCache();
  Refreshed result{};
  const char* drift = drift_in([&] { result = fold_and_write(view, request, nullptr); });
  if (drift == nullptr) return result;
  discard_prepared(view);
  result = fold_and_write(view, request, drift);
  discard_prepared(view);
  return result;
}

// The excluded errors are about the server's state or the view's storage, and not about a row.
bool may_come_from_a_row(const ErrorData* error) {
  const int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);
  return category != ERRCODE_INSUFFICIENT_RESOURCES && category != ERRCODE_SYSTEM_ERROR &&
         category != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE &&
         category != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION;
}

Refreshed fold_despite_stages(const LiveView& view, FoldRequest request) {
  if (request.what == Fold::changes || !view.can.has_stages)
    return fold_despite_drift(view, request);
  Refreshed result{};
  ErrorData* error = attempt([&] { result = fold_despite_drift(view, request); });
  if (error == nullptr) return result;
  discard_prepared(view);
  if (!may_come_from_a_row(error) || !is_worth_recomputing_after(view, error)) ReThrowError(error);
  request.as_written = true;
  return fold_despite_drift(view, request);
}

}  // namespace

void push_latest_snapshot() {
  CommandCounterIncrement();
  PushCopiedSnapshot(GetLatestSnapshot());
}

void see_own_writes() {
  CommandCounterIncrement();
  UpdateActiveSnapshotCommandId();
}

void note_latest_snapshot(const LiveView& view) {
  const bool ahead = IsolationUsesXactSnapshot() &&
                     !same_transactions(GetTransactionSnapshot(), GetActiveSnapshot());
  amend_debt(view.relid, [&](Debt& debt) {
    debt.refreshed_by = GetCurrentCommandId(true);
    debt.refreshed_ahead |= ahead;
  });
}

void lock_relations_read_by(const LiveView& view) {
  for (const Oid relid : view.definition->relations) lock_relation(relid, AccessShareLock);
}

Refreshed fold(const LiveView& view, const FoldRequest& request) {
  Assert(holds_fold_lock(view.relid));
  const TimestampTz started = GetCurrentTimestamp();
  if (maintaining() && is_being_written(view.relid)) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
            errmsg("cannot refresh %s while its rows are being written", view.name));
  }

  const Refreshed result = fold_despite_stages(view, request);
  CommandCounterIncrement();

  if (why_writers_rest(view.relid) == Lag::failed) end_writers_rest(view.relid);
  count(view.relid, Counter::folds);
  count(view.relid, Counter::fold_microseconds, GetCurrentTimestamp() - started);
  count(view.relid, Counter::rows_written, result.counts.inserted + result.counts.deleted);
  return result;
}

// A delta can raise an error that the definition never would, by joining an old row to a new one.
bool is_worth_recomputing_after(const LiveView& view, const ErrorData* error) {
  const int code = error->sqlerrcode;
  if (code == ERRCODE_LOCK_NOT_AVAILABLE || code == ERRCODE_QUERY_CANCELED || code == too_dear ||
      code == ERRCODE_T_R_DEADLOCK_DETECTED || code == ERRCODE_UNIQUE_VIOLATION ||
      code == ERRCODE_T_R_SERIALIZATION_FAILURE || is_rejection(error)) {
    return false;
  }
  // The message may hold data that this connection's role cannot read.
  ereport(DEBUG1,
          errmsg_internal("livemv: recomputing %s after an error: %s", view.name,
                          has_privs_of_role(GetUserId(), view.owner) ? error->message
                                                                     : unpack_sql_state(code)));
  return true;
}

}  // namespace livemv
