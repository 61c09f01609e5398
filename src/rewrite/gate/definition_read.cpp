#include "rewrite/gate/definition_read.hpp"

#include "analysis/form/safety.hpp"
#include "capture/horizon.hpp"
#include "catalog/lent_code.hpp"
#include "exec/run_query.hpp"
#include "maintain/private_errors.hpp"
#include "pg/catalogs.hpp"
#include "pg/query.hpp"
#include "pg/scoped.hpp"
#include "rewrite/gate/conditions.hpp"
#include "rewrite/gate/reader_conditions.hpp"

namespace livemv {
namespace {

constexpr const char* description = "the definition of a live view";

// The rewriter applies the owner's policies, and the executor checks the owner's rights.
PlannedStmt* plan_definition(const LiveView& view, const List* conditions) {
  Query* query = copy(view.definition->stated);
  // Before 16 a rule has unused entries for its own view, which the gate would take for reads.
  for (RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
    if (entry->rtekind == RTE_RELATION && entry->relid == view.relid) entry->rtekind = RTE_RESULT;
  }
  query = rewritten_for_owner(query);
  if (const auto horizon = Horizon::of(view)) query = horizon->with_frozen_rows(query);
  query = narrowed(query, *view.definition, conditions);
  query->queryId = 0;
  return pg_plan_query(query, description, CURSOR_OPT_PARALLEL_OK, nullptr);
}

bool has_own_settings(Oid role) {
  return std::ranges::any_of(std::array{InvalidOid, MyDatabaseId}, [&](Oid database) {
    return has_row(
        DbRoleSettingRelationId, DbRoleSettingDatidRolidIndexId,
        {{Anum_pg_db_role_setting_setdatabase, database}, {Anum_pg_db_role_setting_setrole, role}});
  });
}

// Citus connects as the current role, with that role's default settings, and lets no other read a
// shard that a transaction has written. So the reader stays itself wherever that gives the same
// rows.
Oid role_for_shards(const LiveView& view) {
  const Oid reader = GetUserId();
  const auto is_readable = [&](Oid relid) { return reads_every_row(reader, relid); };
  const Definition& definition = *view.definition;
  const bool is_the_same =
      !definition.calls_user_code && std::ranges::all_of(definition.relations, is_readable) &&
      (view.pinned.empty() || (!has_own_settings(reader) && !has_own_settings(view.owner)));
  return is_the_same ? reader : view.owner;
}

}  // namespace

bool can_inline(const LiveView& view) {
  const Definition& definition = *view.definition;
  // A SERIALIZABLE reader inlines wherever it safely can. A definition that is computed apart reads
  // more of its sources, and so conflicts with more writers.
  const bool is_the_same_here = must_read_sources()
                                    ? why_settings_differ(view) == nullptr &&
                                          (!definition.calls_user_code || GetUserId() == view.owner)
                                    : view.pinned.empty() && !definition.calls_user_code;
  return is_the_same_here && view.problem == nullptr && view.can.follows_writes && !view.freezing &&
         (may_see_errors(GetUserId(), view) || !may_quote_values(definition.query));
}

void store_rows_of(PlannedStmt* plan, const char* text, Tuplestorestate* rows,
                   MemoryContext context, TupleDesc columns) {
  DestReceiver* receiver = CreateDestReceiver(rows != nullptr ? DestTuplestore : DestNone);
  if (rows != nullptr) {
    SetTuplestoreDestReceiverParams(receiver, rows, context, false, columns,
                                    "a live view's definition does not fit its columns");
  }
  QueryDesc* query = describe_execution(plan, text, receiver);
  ExecutorStart(query, 0);
  run_to_end(query);
  end_execution(query);
  receiver->rDestroy(receiver);
}

void compute_definition(const LiveView& view, Snapshot snapshot, const List* conditions,
                        Tuplestorestate* rows) {
  check_stack_depth();
  TupleDesc columns = ExecTypeFromTL(select_all(relation_entry(view.relid, false))->targetList);
  PushActiveSnapshot(snapshot);
  MemoryContext context = CurrentMemoryContext;
  with_private_errors(GetUserId(), view, [&] {
    const auto compute = [&] {
      store_rows_of(plan_definition(view, conditions), description, rows, context, columns);
    };
    if (!view.can.is_sharded) return as_owner(view, compute);
    // The flag that lets shards use their views must not end up in a command that has to be exact.
    with_settings(
        {{"livemv.rewrite",
          why_not_matching() != nullptr ? "off" : GetConfigOption("livemv.rewrite", false, false)}},
        [&] { as_reader_of_shards(view, role_for_shards(view), compute); });
  });
  PopActiveSnapshot();
}

Cost cost_of_computing(const LiveView& view, Snapshot snapshot, const List* conditions) {
  Cost cost = 0;
  PushActiveSnapshot(snapshot);
  as_owner(view, [&] { cost = plan_definition(view, conditions)->planTree->total_cost; });
  PopActiveSnapshot();
  return cost;
}

bool must_read_sources() { return IsolationIsSerializable() && !(XactReadOnly && XactDeferrable); }

}  // namespace livemv
