// The rows of a table that comes or goes are captured as those of a union's member are, and are
// then folded, logged or compensated for as any others. Take DROP TABLE sales_may:
//
//   1. The server drops the table's triggers first. Each of its rows is then captured as a removal
//      for the view `daily`, whose debt notes the table's term of the fingerprint.
//   2. After the command, that term is all by which the fingerprint differs from the recorded one.
//      So the new one is recorded, and the debt forgets the term.
//
// Step 1 is a guess, since DROP TRIGGER looks the same. A debt whose terms are not confirmed means
// a recomputation, so a wrong guess costs a scan and no more.
//
// A view whose groups each lie within one partition gets the partition's range instead of its rows,
// so that the command reads nothing (maintain/stages/lost_groups.hpp).
#include "ddl/partitions.hpp"

#include "analysis/definition/inheritance.hpp"
#include "analysis/definition/other_extensions.hpp"
#include "capture/freshness.hpp"
#include "capture/journal.hpp"
#include "capture/outdate.hpp"
#include "capture/own_changes.hpp"
#include "capture/subscribers.hpp"
#include "catalog/arrivals.hpp"
#include "catalog/dependents.hpp"
#include "catalog/options_index.hpp"
#include "catalog/triggers.hpp"
#include "catalog/wake.hpp"
#include "ddl/ddl_events.hpp"
#include "exec/index_scan.hpp"
#include "locking/fold_locks.hpp"
#include "maintain/commit/fold.hpp"
#include "maintain/prepared.hpp"
#include "pg/catalogs.hpp"
#include "pg/code_guard.hpp"
#include "pg/deadline.hpp"
#include "pg/errors.hpp"
#include "pg/heap_swaps.hpp"
#include "pg/locks.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

// A fold that is under way may itself be waiting for the command's locks.
constexpr int fold_wait_milliseconds = 200;

using Readers = Vector<SourceOfView>;

// The sources that have the table, among the running views on it.
Readers readers_of(Oid table, FunctionRef<bool(const Source&)> is_concerned) {
  Readers readers;
  for (const Oid relid : live_views_reading(table)) {
    const LiveView* view = find_live_view(relid);
    if (view == nullptr || !view->can.is_running) continue;
    const Vector<Source>& sources = view->definition->sources;
    for (int i = 0; i < std::ssize(sources); ++i) {
      if (sources[i].has_table(table) && is_concerned(sources[i])) readers.push_back({view, i});
    }
  }
  return readers;
}

bool has_rows_elsewhere(Oid table) {
  return may_be_chunk(require_relation(table)) &&
         (ddl_events().drops_compressed_rows || has_compressed_rows(table));
}

// Whether a scan of its heap finds all its rows, and whole.
bool can_be_read(Relation table) {
  const Oid toast = table->rd_rel->reltoastrelid;
  return !hides_writes(*table->rd_rel) && !RELATION_IS_OTHER_TEMP(table) &&
         !has_rows_elsewhere(RelationGetRelid(table)) &&
         !ddl_events().reshaped.contains(RelationGetRelid(table)) &&
         (!OidIsValid(toast) || !indexes_of(toast).empty());
}

bool takes_rows(const SourceOfView& reader) {
  const LiveView& view = *reader.view;
  return view.can.logs_changes && !view.definition->pooled &&
         !view.definition->sources[reader.source].opaque;
}

// No other transaction may fold meanwhile. It could find the table among the sources, and not yet
// see these changes.
bool keep_folds_out(const LiveView& view) {
  // Only a command holds the view itself, and it may be waiting for this one.
  return ConditionalLockRelationOid(view.relid, RowExclusiveLock) &&
         within_lock_timeout(fold_wait_milliseconds, [&] { lock_for_refresh(view.relid); });
}

// An old snapshot sees the command's effect at once, and not these changes.
void start_generation(const LiveView& view) {
  amend_debt(view.relid, [](Debt& debt) { debt.new_generation = true; });
  if (IsolationUsesXactSnapshot()) note_latest_snapshot(view);
}

// Gives the view the partition's range in place of its rows, if that is cheaper.
bool lose_unread(const SourceOfView& reader, const LostRange& range, Relation table) {
  const LiveView& view = *reader.view;
  if (!view.can.has_stages || view.definition->sources[reader.source].relid != range.table)
    return false;
  // The range falls to the default partition, which the fold then reads.
  const auto rest = relation_row(get_default_partition_oid(range.table));
  if (rest && static_cast<BlockNumber>(rest->relpages) >= RelationGetNumberOfBlocks(table))
    return false;
  bool is_lost = false;
  const ErrorData* error = attempt([&] {
    without_waiting([&] {
      without_others_code([&] { is_lost = is_cheaper_unread(view, range, table); });
      if (!is_lost) return;
      Journal(view, Access::write)
          .add({.kind = EntryKind::lost_range, .at = GetCurrentTimestamp(), .lost = range});
      owe_fold(view);
    });
  });
  if (error != nullptr) discard_prepared(view);
  return is_lost && error == nullptr;
}

// Returns false if it has given up, so that the command ends within its timeout.
bool capture_rows(Relation table, const Readers& readers, int weight) {
  CapturedTable& captured = subscribe_to_table(table, readers);
  const auto scan = [&] {
    Scratch scratch;
    drain_scan(table_beginscan(table, GetActiveSnapshot(), 0, nullptr), [&](TupleTableSlot* row) {
      scratch.run([&] { capture_member_row(captured, row_of(row), weight); });
    });
  };
  return attempt_until(halfway_to_timeout(GetCurrentStatementStartTimestamp()), scan) == nullptr;
}

// How a table's rows move. Those that go may have the range of a partition that goes whole.
struct Move {
  int weight;
  std::optional<LostRange> range{};
};

Move going(Oid partition) {
  const Vector<Oid> parents = parents_of(partition);
  return {-1, parents.empty() ? std::nullopt : range_of_partition(partition, parents.front())};
}

// Tells the readers that can take the table's rows, and outdates the others.
void move_rows(Oid relid, const Readers& readers, const Move& move, const char* reason) {
  if (readers.empty() || get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE) return;
  Relation table = relation_open(relid, ShareRowExclusiveLock);
  const bool is_readable = can_be_read(table);
  const BlockNumber pages = is_readable ? RelationGetNumberOfBlocks(table) : InvalidBlockNumber;
  Readers told;
  for (const SourceOfView& reader : pages > 0 ? readers : Readers()) {
    if (is_readable && takes_rows(reader) && keep_folds_out(*reader.view)) {
      told.push_back(reader);
    } else {
      outdate(reader.view->relid, reason);
    }
  }
  PushCopiedSnapshot(GetLatestSnapshot());
  Readers taking;
  for (const SourceOfView& reader : told) {
    if (!move.range || !lose_unread(reader, *move.range, table)) taking.push_back(reader);
  }
  if (!taking.empty() && !capture_rows(table, taking, move.weight)) {
    for (const SourceOfView& reader : taking) outdate(reader.view->relid, reason);
  }
  for (const SourceOfView& reader : told) start_generation(*reader.view);
  PopActiveSnapshot();
  relation_close(table, NoLock);
}

void add_terms(Oid table, const Readers& readers, int sign) {
  for (const SourceOfView& reader : readers) {
    amend_debt(reader.view->relid, [&](Debt& debt) {
      debt.moved_tables += sign * term_of_table(reader.source, table);
    });
  }
}

void move_table(Oid table, const Readers& readers, const Move& move) {
  add_terms(table, readers, move.weight);
  move_rows(table, readers, move, "DDL changed what it reads");
}

// `anchor` is the table itself, or the parent that it has lost. A table that was not captured has
// outdated its views anyway.
void leave(Oid table, Oid anchor, const Move& move) {
  if (get_rel_relkind(table) == RELKIND_RELATION && capture_of(table) != Capture::sound) return;
  with_borrowed_views([&] {
    const auto has_followed_it = [&](const Source& source) {
      return source.inherit && source.relid != table && !is_arriving_in(source, table);
    };
    move_table(table, readers_of(anchor, has_followed_it), move);
  });
}

// DROP locks all that it will drop before it begins. The parent is locked in any case, so it is the
// view that tells whether the whole source is going.
void leave_by_drop(Oid table) {
  if (!has_superclass(table) || !holds_lock(table, AccessExclusiveLock)) return;
  const auto is_dropped = [](Oid view) { return holds_lock(view, AccessExclusiveLock); };
  if (std::ranges::all_of(materialized_views_over(table), is_dropped)) return;
  leave(table, table, going(table));
}

bool is_in_use(Oid relid) {
  Relation table = relation_open(relid, AccessShareLock);
  const bool is_open = table->rd_refcnt > 1 || AfterTriggerPendingOnRel(relid);
  relation_close(table, NoLock);
  return is_open;
}

}  // namespace

void before_inheritance_changes(Oid child, Oid parent) {
  if (materialized_views_over(parent).empty()) return;
  const bool arrives = std::ranges::count(parents_of(child), parent) == 0;
  const Vector<Oid> tables = family_of(child, true).tables;
  // A table with another parent may be in a source with this link and without it.
  const auto has_other_parent = [&](Oid table) {
    return parents_of(table).size() > (table == child && arrives ? 0 : 1);
  };
  if (std::ranges::any_of(tables, has_other_parent)) {
    for (const Oid view : live_views_reading(parent)) outdate(view, "DDL changed what it reads");
  }
  if (arrives) return note_arrival(child, parent);
  ddl_events().departing.emplace(std::pair(child, parent), range_of_partition(child, parent));
}

void follow_departures() {
  for (const auto& [link, range] : Departures(std::move(ddl_events().departing))) {
    for (const Oid table : family_of(link.first, true).tables)
      leave(table, link.second, {-1, range});
  }
}

void run_detaching(PlannedStmt* plan, ProcessUtilityContext context, NextUtility next) {
  const bool may_detach =
      IsA(plan->utilityStmt, AlterTableStmt) && context != PROCESS_UTILITY_SUBCOMMAND;
  next(plan);
  if (!may_detach || !has_departures()) return;
  CommandCounterIncrement();
  follow_departures();
}

void before_table_loses_trigger(Oid table) { leave_by_drop(table); }

void before_table_is_dropped(Oid table) {
  const char kind = get_rel_relkind(table);
  if (kind == RELKIND_PARTITIONED_TABLE) leave_by_drop(table);
  if (kind == RELKIND_RELATION && holds_compressed_rows(table))
    ddl_events().drops_compressed_rows = true;
}

// The server calls this before it has checked rights, and again if it had to wait for the lock.
void before_truncation(Oid table) {
  if (materialized_views_over(table).empty()) return;
  Map<Oid, std::optional<uint64>>& truncating = ddl_events().truncating;
  if (!truncating.try_emplace(table).second || get_rel_relkind(table) != RELKIND_RELATION ||
      !has_superclass(table) ||
      (!holds_lock(table, AccessExclusiveLock) &&
       pg_class_aclcheck(table, GetUserId(), ACL_TRUNCATE) != ACLCHECK_OK)) {
    return;
  }
  LockRelationOid(table, AccessExclusiveLock);
  with_borrowed_views([&] {
    // Where a whole source is emptied, there is little to recompute.
    const auto keeps_rows = [&](const Source& source) {
      return !truncating.contains(source.relid);
    };
    if (readers_of(table, keeps_rows).empty()) return;
    const Readers readers = readers_of(table, [](const Source&) { return true; });
    add_terms(table, readers, -1);
    move_rows(table, readers, going(table), "a source was truncated");
    truncating[table] = captured_writes();
  });
}

// A trigger that fired before the truncation may have written rows that it then removed.
bool confirm_truncation(Relation table) {
  const Oid relid = RelationGetRelid(table);
  Map<Oid, std::optional<uint64>>& truncating = ddl_events().truncating;
  const auto noted = truncating.find(relid);
  if (noted == truncating.end()) return false;
  const bool is_whole = noted->second == captured_writes();
  truncating.erase(noted);
  if (!is_whole) return false;
  with_borrowed_views(
      [&] { add_terms(relid, readers_of(relid, [](const Source&) { return true; }), 1); });
  forget_heap_swaps(relid);
  return true;
}

void follow_arrivals() {
  for (const auto& link : Arrivals(arrivals())) {
    if (!relation_row(link.first) || is_in_use(link.first)) continue;
    with_borrowed_views([&] {
      const auto has_parent = [&](const Source& source) { return source.has_table(link.second); };
      move_table(link.first, readers_of(link.first, has_parent), {1});
    });
  }
  end_arrivals();
}

bool confirm_moved_tables(const LiveView& view) {
  const uint64 moved = debt_to(view).moved_tables;
  if (moved == 0 || view.definition->has_foreign_table) return false;
  // A refresh that is under way will record a fingerprint of its own.
  if (!ConditionalLockRelationOid(view.relid, RowExclusiveLock) ||
      !within_lock_timeout(fold_wait_milliseconds, [&] { lock_for_writer(view.relid); }) ||
      !carry_refresh_over(view, view.definition->fingerprint - moved)) {
    return false;
  }
  amend_debt(view.relid, [](Debt& debt) { debt.moved_tables = 0; });
  if (view.can.worker_folds) wake_worker();  // for what was logged during a detach
  return true;
}

}  // namespace livemv
