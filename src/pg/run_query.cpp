#include "pg/run_query.hpp"

#include "pg/nodes.hpp"

namespace livemv {

void run_query(Query* query, Snapshot snapshot, QueryEnvironment* environment,
               DestReceiver* receiver) {
  const char* text = debug_query_string != nullptr ? debug_query_string : "";
  PlannedStmt* plan = standard_planner(query, text, 0, nullptr);
  PushActiveSnapshot(snapshot);
  QueryDesc* running = CreateQueryDesc(plan, text, GetActiveSnapshot(), InvalidSnapshot, receiver,
                                       nullptr, environment, 0);
  ExecutorStart(running, 0);
#if PG_VERSION_NUM >= 180000
  ExecutorRun(running, ForwardScanDirection, 0);
#else
  ExecutorRun(running, ForwardScanDirection, 0, true);
#endif
  ExecutorFinish(running);
  ExecutorEnd(running);
  FreeQueryDesc(running);
  PopActiveSnapshot();
}

void read_subquery_instead(RangeTblEntry* entry, Query* subquery) {
  entry->rtekind = RTE_SUBQUERY;
  entry->subquery = subquery;
  entry->inh = false;
  entry->tablesample = nullptr;
#if PG_VERSION_NUM < 160000
  entry->relid = InvalidOid;
  entry->relkind = 0;
  entry->rellockmode = NoLock;
  entry->requiredPerms = 0;
#else
  entry->relkind = RELKIND_VIEW;  // the only kind of subquery whose rights the executor checks
#endif
}

std::optional<Datum> next_sorted_datum(Tuplesortstate* sort) {
  Datum value = 0;
  bool is_null = false;
#if PG_VERSION_NUM >= 160000
  const bool found = tuplesort_getdatum(sort, true, true, &value, &is_null, nullptr);
#else
  const bool found = tuplesort_getdatum(sort, true, &value, &is_null, nullptr);
#endif
  return found ? std::optional(value) : std::nullopt;
}

Query* rewritten(const Query* select) {
  Query* query = copy(select);
  AcquireRewriteLocks(query, true, false);
  return nth<Query>(QueryRewrite(query), 0);
}

}  // namespace livemv
