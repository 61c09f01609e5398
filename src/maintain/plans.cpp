// Each kept plan has a memory context of its own, and a watch on the relations that it reads. The
// context joins the cache only when the plan is whole, so an error leaves nothing half made.
#include "maintain/plans.hpp"

#include "catalog/live_view.hpp"
#include "pg/locks.hpp"
#include "pg/nodes.hpp"
#include "pg/planner.hpp"
#include "pg/scoped.hpp"
#include "pg/seal.hpp"

namespace livemv {
namespace {

constexpr size_t most_plans = 1500;

// Random reads are cheap for a fold, since the rows that it looks up are nearly always cached. A
// join is planned as a whole, so that it can start from a delta wherever that stands.
constexpr std::initializer_list<SettingValue> planner_settings{
    {"random_page_cost", "1.1"},
    {"jit", "off"},
    {"join_collapse_limit", "64"},
    {"from_collapse_limit", "64"},
};

void lock_plan(const PlannedStmt* plan) {
  for (const RangeTblEntry* entry : each<RangeTblEntry>(plan->rtable)) {
    if (entry->rtekind == RTE_RELATION) lock_relation(entry->relid, AccessShareLock);
  }
}

}  // namespace

Query* sealed(Query* query) {
  lock_relations(query);
  seal(query);
  return query;
}

PlannedStmt* plan_query(Query* query, ParamListInfo parameters) {
  if (!maintaining()) elog(ERROR, "a definition is being planned without its owner's rights");
  PlannedStmt* plan = nullptr;
  with_settings(planner_settings,
                [&] { plan = plan_verbatim(sealed(query), nullptr, 0, parameters); });
  return plan;
}

KeptPlan PlanCache::get(const PlanKey& key, FunctionRef<Query*()> build) {
  if (const auto found = entries_.find(key); found != entries_.end()) {
    const Entry entry = found->second;
    if (entry.watch->intact()) lock_plan(entry.plan.statement);
    if (entry.watch->intact()) return entry.plan;  // locking may have invalidated it
    entries_.erase(found);
    MemoryContextDelete(entry.context);
  }
  if (entries_.size() >= most_plans) {
    for (const auto& [unused, entry] : entries_) MemoryContextDelete(entry.context);
    entries_.clear();
  }

  Entry entry{create_context(CurrentMemoryContext, "livemv plan"), {}, nullptr};
  {
    const InContext scope(entry.context);
    entry.watch = create<Watch>();
    Scratch().run([&] {
      const PlannedStmt* plan = plan_query(build());
      const InContext kept(entry.context);
      entry.plan.statement = copy(plan);
      entry.plan.pipeline = Pipeline::compile(entry.plan.statement);
    });
  }
  for (const Oid relid : each<Oid>(entry.plan.statement->relationOids)) entry.watch->add(relid);
  if (const auto rollback = key_of_rollback()) entry.watch->add(*rollback);
  entries_.emplace(key, entry);
  MemoryContextSetParent(entry.context, context_);
  return entry.plan;
}

void run_plan(PlannedStmt* plan, ParamListInfo parameters, QueryEnvironment* environment,
              FunctionRef<bool(Row)> visit) {
  QueryDesc* query = CreateQueryDesc(plan, "", GetActiveSnapshot(), InvalidSnapshot, None_Receiver,
                                     parameters, environment, 0);
  // Side relations are unpopulated, and the executor scans those only under this flag.
  standard_ExecutorStart(query, EXEC_FLAG_WITH_NO_DATA | EXEC_FLAG_SKIP_TRIGGERS);
  {
    const InContext scope(query->estate->es_query_cxt);
    Scratch scratch;
    for (bool more = true; more;) {
      ResetPerTupleExprContext(query->estate);
      TupleTableSlot* slot = ExecProcNode(query->planstate);
      if (TupIsNull(slot)) break;
      const Row row = row_of(slot);
      scratch.run([&] { more = visit(row); });
    }
  }
  standard_ExecutorFinish(query);
  standard_ExecutorEnd(query);
  FreeQueryDesc(query);
}

void register_tuplestore(QueryEnvironment* environment, const char* name, TupleDesc columns,
                         Tuplestorestate* rows) {
  EphemeralNamedRelation relation = get_ENR(environment, name);
  if (relation == nullptr) {
    relation = create<EphemeralNamedRelationData>();
    relation->md.name = pstrdup(name);
    relation->md.enrtype = ENR_NAMED_TUPLESTORE;
    register_ENR(environment, relation);
  }
  relation->md.tupdesc = columns;
  relation->reldata = rows;
}

}  // namespace livemv
