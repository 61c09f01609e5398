// A busy journal turns over in a second, and autovacuum comes once a minute. Until dead entries
// are vacuumed, every fold and every check of freshness has to step over them.
#include "catalog/side_relation.hpp"
#include "pg/nodes.hpp"
#include "worker/round.hpp"

namespace livemv {
namespace {

constexpr int64 base_threshold = 500;

int64 statistic(PGFunction function, Oid relid) {
  return DatumGetInt64(DirectFunctionCall1(function, ObjectIdGetDatum(relid)));
}

DefElem* option(const char* name, bool value) {
  return makeDefElem(pstrdup(name), as_node(makeInteger(value ? 1 : 0)), -1);
}

// Null if the relation needs nothing. A journal is never planned, so it needs no statistics.
VacuumStmt* command_for(Oid relid, bool is_journal) {
  const int64 threshold = base_threshold + statistic(pg_stat_get_live_tuples, relid) / 5;
  const bool vacuum = statistic(pg_stat_get_dead_tuples, relid) > threshold;
  const bool analyze = !is_journal && statistic(pg_stat_get_mod_since_analyze, relid) > threshold;
  if (!vacuum && !analyze) return nullptr;

  VacuumStmt* command = makeNode(VacuumStmt);
  command->is_vacuumcmd = vacuum;
  command->rels = list_of(makeVacuumRelation(nullptr, relid, NIL));
  command->options = list_of(option("skip_locked", true));
  if (vacuum) {
    // Truncation takes ACCESS EXCLUSIVE.
    command->options = lappend(command->options, option("truncate", false));
    command->options = lappend(command->options, option("analyze", analyze));
  }
  return command;
}

}  // namespace

void tidy_side_relations(Oid view) {
  // VACUUM commits on its way, and expects a portal's memory to outlast that.
  MemoryContext lasting = CurrentMemoryContext;
  PortalContext = lasting;
  const ErrorData* error = try_transaction([&] {
    const LiveView* live = find_live_view(view);
    if (live == nullptr) return;
    const InContext in(lasting);
    const char* activity = psprintf("livemv: vacuuming for %s", live->name);
    List* commands = NIL;
    for (const Oid relid : side_relations_of(live->id)) {
      if (VacuumStmt* command = command_for(relid, relid == live->journal))
        commands = lappend(commands, command);
    }
    for (VacuumStmt* command : each<VacuumStmt>(commands)) {
      pgstat_report_activity(STATE_RUNNING, activity);
      if (!ActiveSnapshotSet()) PushActiveSnapshot(GetTransactionSnapshot());
      ExecVacuum(make_parsestate(nullptr), command, true);
    }
  });
  PortalContext = nullptr;
  if (error != nullptr) log_failure(error, "vacuum a side relation");
}

}  // namespace livemv
