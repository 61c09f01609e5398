#include "commands/tables.hpp"

#include "analysis/definition/table_shape.hpp"
#include "analysis/time/readings.hpp"
#include "capture/horizon.hpp"
#include "capture/journal.hpp"
#include "capture/own_changes.hpp"
#include "catalog/lineage.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/side_relation.hpp"
#include "catalog/statistics.hpp"
#include "commands/lifecycle.hpp"
#include "ddl/source_capture.hpp"
#include "ddl/table_rules.hpp"
#include "locking/view_locks.hpp"
#include "maintain/maintain.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"
#include "pg/view_text.hpp"

namespace livemv {
namespace {

void require_own_table(Oid relid) {
  const FormData_pg_class row = require_relation(relid);
  if (row.relkind != RELKIND_RELATION && row.relkind != RELKIND_PARTITIONED_TABLE) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a table", NameStr(row.relname)),
            row.relkind == RELKIND_MATVIEW
                ? errhint("A materialized view has livemv.enable() and livemv.disable().")
                : 0);
  }
  must_own_relation(relid);
}

void lock_own_table(Oid table, const char* function, FunctionRef<void(Oid)> lock) {
  require_own_table(table);
  lock(table);
  require_own_table(table);
  require_not_in_use(table, function);
}

const Definition* checked_definition(Oid table, Query* query) {
  if (isQueryUsingTempRelation(query)) {
    refuse_table(table, "Its query reads a temporary relation.", "Read permanent relations only.");
  }
  const Definition* definition = analyze_view(table, shape_for_table(copy(query), table));
  for (const Source& source : definition->sources) {
    if (path_between(source.relid, table).empty()) continue;
    refuse_table(table, "Its query reads the table itself, directly or through other views.",
                 "Keep the result in another table.");
  }
  // A new table has no triggers yet, and one that gets a new query may read more than it did.
  require_trigger_rights(*definition, owner_of_relation(table));
  return definition;
}

// With the horizon that it has reached.
std::optional<Freezing> current_freezing(Oid table) {
  std::optional<Freezing> freezing = freezing_of(table);
  if (!freezing) return freezing;
  const LiveView* view = find_live_view(table);
  const std::optional<Horizon> horizon = view != nullptr ? Horizon::of(*view) : std::nullopt;
  freezing->least = (horizon ? *horizon : Horizon(table, *freezing)).position();
  return freezing;
}

void require_age(const Interval& age) {
  constexpr int years = 1000;
  if (age.month < 0 || age.day < 0 || age.time < 0 || age.month > years * MONTHS_PER_YEAR ||
      age.day > years * DAYS_PER_YEAR || age.time / USECS_PER_DAY > years * int64{366}) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("older_than must be between zero and %d years, with no negative part", years));
  }
}

void warn_of_open_buckets(const LiveView& view, AttrNumber attno, const Freezing& freezing) {
  const Interval& age = freezing.older_than;
  const auto* output = nth<TargetEntry>(view.definition->query->targetList, attno - 1);
  const auto is_too_long = [&](const Reading& reading) {
    const Grid& grid = reading.grid;
    const int64 longest = grid.months > 0 ? grid.months * 31 * USECS_PER_DAY : grid.width;
    const int64 least_age = (age.month * 28 + age.day) * USECS_PER_DAY + age.time;
    return reading.floor && longest > least_age && (grid.months == 0 || grid.months > age.month);
  };
  if (std::ranges::any_of(readings_of(as_node(output->expr), Zone::of_session(freezing.zone)),
                          is_too_long)) {
    ereport(
        WARNING, errmsg("buckets of table %s will be frozen before they end", view.name),
        errhint("Make older_than at least as long as a bucket of column \"%s\".", freezing.column));
  }
}

// A bucket that the horizon cuts is frozen whole. One of another width would lose the rest of it,
// or count that twice.
void require_same_buckets(Oid table, const Definition& next) {
  const LiveView* view = find_live_view(table);
  if (view == nullptr || !view->freezing) return;
  const auto buckets_of = [&](const Definition& definition) {
    const auto* output = nth<TargetEntry>(definition.query->targetList,
                                          get_attnum(table, view->freezing->column) - 1);
    return readings_of(as_node(output->expr), Zone::of_session(view->freezing->zone));
  };
  const Readings before = buckets_of(*view->definition);
  const Readings after = buckets_of(next);
  if (before.empty() || after.empty() ||
      (tiles(before[0].grid, after[0].grid) && tiles(after[0].grid, before[0].grid)))
    return;
  refuse_table(
      table,
      psprintf("It has frozen rows, and the new query has other buckets in column \"%s\".",
               view->freezing->column),
      "Keep the new buckets in another table, or call livemv.unfreeze() if the history may go.");
}

void refresh_if_maintained(Oid table) {
  if (find_live_view(table) != nullptr) refresh_live_view(table, Method::incremental);
}

}  // namespace

void freeze_table(Oid table, const char* column, const Interval& older_than) {
  lock_own_table(table, "livemv.freeze()",
                 [](Oid relid) { LockRelationOid(relid, ExclusiveLock); });
  require_maintainable(table);
  require_age(older_than);
  const auto stored = find_options_index(table);
  const char* pinned = stored ? stored->enrollment.pinned_value("TimeZone") : nullptr;
  Freezing freezing{column, older_than,
                    pinned != nullptr ? pinned : pg_get_timezone_name(session_timezone)};
  const AttrNumber attno = Horizon(table, freezing).attno();
  refresh_if_maintained(table);
  if (const std::optional<Freezing> before = current_freezing(table)) {
    if (strcmp(before->column, column) != 0) {
      ereport(
          ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("table \"%s\" is frozen by column \"%s\"", get_rel_name(table), before->column),
          errdetail("With another column, rows that are frozen now could be lost."),
          errhint("Call livemv.unfreeze() first, if they may go."));
    }
    freezing.zone = before->zone;
    freezing.least = before->least;
  }
  store_freezing(table, freezing);
  refresh_if_maintained(table);
  if (const LiveView* view = find_live_view(table)) warn_of_open_buckets(*view, attno, freezing);
}

void unfreeze_table(Oid table) {
  lock_own_table(table, "livemv.unfreeze()",
                 [](Oid relid) { LockRelationOid(relid, ExclusiveLock); });
  auto stored = find_options_index(table);
  if (!stored || !std::exchange(stored->enrollment.freezing, std::nullopt)) {
    ereport(NOTICE, errmsg("table \"%s\" is not frozen, skipping", get_rel_name(table)));
    return;
  }
  store_enrollment(table, stored->enrollment);
  if (stored->enrollment.pinned.empty()) drop_orphaned_objects(table);
  const LiveView* view = find_live_view(table);
  if (view == nullptr) return;
  refresh_live_view(table, Method::merge);
  // An older snapshot still sees the frozen rows.
  amend_debt(table, [](Debt& debt) { debt.new_generation = true; });
  Journal(*find_live_view(table), Access::write).remove(SnapshotSelf, EntryKind::horizon);
}

void maintain_table(Oid table, const char* sql, const Vector<OptionChange>& changes) {
  Query* query = nullptr;
  lock_own_table(table, "livemv.maintain_table()", [&](Oid relid) {
    lock_to_redefine(relid, ExclusiveLock, [&] {
      LockRelationOid(relid, AccessShareLock);
      require_own_table(relid);
      require_maintainable(relid);
      query = order_for_table(parse_view_query(sql), relid);
      const Definition* definition = checked_definition(relid, query);
      require_same_buckets(relid, *definition);
      return definition;
    });
  });
  drop_orphaned_objects(table);
  const auto stored = find_options_index(table);
  if (!stored) forget_counters(table);
  Enrollment enrollment = stored ? stored->enrollment : Enrollment{unused_id(), {}, {}};
  enrollment.expects_load = false;
  store_table_query(table, enrollment.id, query);
  enable_table(table, enrollment, {changes.data(), changes.size()});
  if (const LiveView* view = find_live_view(table); view != nullptr && view->freezing)
    warn_of_open_buckets(*view, get_attnum(table, view->freezing->column), *view->freezing);
}

void release_table(Oid table) {
  lock_own_table(table, "livemv.release_table()", [](Oid relid) { lock_to_release({relid}); });
  if (find_live_view(table) != nullptr) {
    const std::optional<Freezing> freezing = current_freezing(table);
    disable_view(table);
    if (freezing) store_freezing(table, *freezing);
  } else if (!drop_orphaned_objects(table)) {
    ereport(NOTICE, errmsg("table \"%s\" is not maintained, skipping", get_rel_name(table)));
  }
}

}  // namespace livemv
