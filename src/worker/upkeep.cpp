// A busy log turns over in a second, and autovacuum comes once a minute. Until dead entries
// are vacuumed, every fold and every check of freshness has to step over them.
#include "capture/log_trim.hpp"
#include "catalog/extension.hpp"
#include "catalog/options_index.hpp"
#include "catalog/side_relation.hpp"
#include "maintain/storage/space.hpp"
#include "pg/catalogs.hpp"
#include "pg/heap_swaps.hpp"
#include "pg/nodes.hpp"
#include "pg/objects.hpp"
#include "worker/round.hpp"

namespace livemv {
namespace {

constexpr int64 base_threshold = 500;
// A relation smaller than this keeps its empty pages.
constexpr BlockNumber few_pages = 128;

int64 statistic(PGFunction function, Oid relid) {
  return DatumGetInt64(DirectFunctionCall1(function, ObjectIdGetDatum(relid)));
}

DefElem* option(const char* name, bool value) {
  return makeDefElem(pstrdup(name), as_node(makeInteger(value ? 1 : 0)), -1);
}

Oid toast_of(Oid relid) { return relation_row(relid).value_or(FormData_pg_class{}).reltoastrelid; }

VacuumStmt* command_on(Oid relid, bool vacuums, std::initializer_list<DefElem*> options) {
  VacuumStmt* command = makeNode(VacuumStmt);
  command->is_vacuumcmd = vacuums;
  command->rels = list_of(makeVacuumRelation(nullptr, relid, NIL));
  command->options = list_of(option("skip_locked", true));
  for (DefElem* added : options) command->options = lappend(command->options, added);
  return command;
}

// Null if the relation needs nothing. Journals and the log are never planned, and need no
// statistics.
VacuumStmt* command_for(Oid relid, bool is_planned) {
  const int64 live = statistic(pg_stat_get_live_tuples, relid);
  const int64 dead = statistic(pg_stat_get_dead_tuples, relid);
  const int64 threshold = base_threshold + live / 5;
  // Truncation takes ACCESS EXCLUSIVE for a moment, so it is for a relation that is mostly empty.
  const bool shrinks = (dead > live || is_log(relid)) &&
                       pages_of(relid) + pages_of(toast_of(relid)) > few_pages + live;
  // Most changes rewrite a few busy groups, and nothing is folded while ANALYZE runs.
  const bool analyzes =
      is_planned && statistic(pg_stat_get_mod_since_analyze, relid) > 5 * threshold;
  if (dead <= threshold && !shrinks) return analyzes ? command_on(relid, false, {}) : nullptr;
  return command_on(relid, true, {option("truncate", shrinks), option("analyze", analyzes)});
}

// VACUUM gives back no page of an index. VACUUM FULL does, and is quick once the log itself is
// small.
VacuumStmt* command_to_compact(Oid log) {
  BlockNumber pages = 0;
  for (const Oid index : indexes_of(log)) pages += pages_of(index);
  const bool is_due = pages > few_pages && pages_of(log) + pages_of(toast_of(log)) <= few_pages;
  return is_due ? command_on(log, true, {option("full", true)}) : nullptr;
}

// `choose` runs in a transaction. It sets what the worker is seen to do, and gives the commands.
void run_commands(FunctionRef<List*(const char*& activity)> choose) {
  // VACUUM commits on its way, and expects a portal's memory to outlast that.
  MemoryContext lasting = CurrentMemoryContext;
  PortalContext = lasting;
  const ErrorData* error = try_transaction([&] {
    const InContext in(lasting);
    const char* activity = "livemv: vacuuming the log";
    for (VacuumStmt* command : each<VacuumStmt>(choose(activity))) {
      if (command == nullptr) continue;
      pgstat_report_activity(STATE_RUNNING, activity);
      if (!ActiveSnapshotSet()) PushActiveSnapshot(GetTransactionSnapshot());
      with_swaps(Swaps::known, [&] { ExecVacuum(make_parsestate(nullptr), command, true); });
    }
  });
  PortalContext = nullptr;
  if (error != nullptr) log_failure(error, "vacuum a side relation");
}

Oid log_relation() { return find_extension().value_or(Extension{}).log; }

}  // namespace

void tidy_side_relations(Oid view) {
  run_commands([&](const char*& activity) {
    const LiveView* live = find_live_view(view);
    List* commands = NIL;
    if (live == nullptr) return commands;
    activity = psprintf("livemv: vacuuming for %s", live->name);
    for (const Oid relid : side_relations_of(live->id))
      commands =
          lappend(commands, command_for(relid, relid != live->journal && relid != live->feed));
    return commands;
  });
}

void tidy_log() {
  static TimestampTz next_whole_sweep = 0;
  const Sweep sweep = GetCurrentTimestamp() >= next_whole_sweep ? Sweep::whole : Sweep::quick;
  if (sweep == Sweep::whole) next_whole_sweep = GetCurrentTimestamp() + USECS_PER_MINUTE;
  if (const ErrorData* error = try_transaction([&] { sweep_log(sweep); });
      error != nullptr && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE) {
    log_failure(error, "sweep the log");
  }
  pgstat_report_stat(true);
  run_commands([](const char*&) { return lappend(NIL, command_for(log_relation(), false)); });
  run_commands([](const char*&) { return lappend(NIL, command_to_compact(log_relation())); });
}

}  // namespace livemv
