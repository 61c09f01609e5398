// Plans and runs the query that fills a view.
//
// A row that a worker keeps never crosses the Gather, so the query is first planned as if gathering
// cost nothing. That plan is used if the Gather's input is the view's rows, or if it is serial.
// Otherwise the query is planned again, at the true cost, and weighed against dividing its groups.
#include "catalog/progress.hpp"
#include "exec/bulk.hpp"
#include "exec/run_query.hpp"
#include "pg/memory.hpp"
#include "pg/nodes.hpp"
#include "pg/scoped.hpp"
#include "refresh/divide.hpp"
#include "refresh/sink.hpp"

namespace livemv {
namespace {

// A function in a definition may refresh another view, so fills nest.
struct Running {
  Oid view;
  const Running* outer;
};
const Running* running = nullptr;

void refuse_reentry(Oid view) {
  for (const Running* fill = running; fill != nullptr; fill = fill->outer) {
    if (fill->view != view) continue;
    ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
            errmsg("cannot refresh materialized view \"%s\" during its own refresh",
                   get_rel_name(view)));
  }
}

PlannedStmt* plan_query(const Fill& fill, Query* query) {
  return fill.planner(query, debug_query_string, CURSOR_OPT_PARALLEL_OK, nullptr);
}

PlannedStmt* plan_with_free_gather(const Fill& fill, Query* query) {
  PlannedStmt* statement = nullptr;
  with_settings({{"parallel_tuple_cost", "0"}}, [&] { statement = plan_query(fill, query); });
  return statement;
}

// An expression that the planner left above the Gather may be one that workers must not run.
Gather* gather_of_final_rows(const PlannedStmt* statement) {
  auto* gather = as<Gather>(statement->planTree);
  if (gather == nullptr) return nullptr;
  for (const TargetEntry* entry : each<TargetEntry>(gather->plan.targetlist)) {
    if (entry->resjunk || !(IsA(entry->expr, Var) || IsA(entry->expr, Const))) return nullptr;
  }
  return gather;
}

// Sinks read a row's values by the view's column types.
void check_columns(Oid view, TupleDesc computed) {
  Relation relation = table_open(view, NoLock);
  TupleDesc stored = RelationGetDescr(relation);
  bool same = stored->natts == computed->natts;
  for (int i = 0; same && i < stored->natts; i++) {
    same = TupleDescAttr(stored, i)->attisdropped ||
           TupleDescAttr(stored, i)->atttypid == TupleDescAttr(computed, i)->atttypid;
  }
  if (!same) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("the definition of materialized view \"%s\" does not match its columns",
                   RelationGetRelationName(relation)));
  }
  table_close(relation, NoLock);
}

struct SinkReceiver {
  DestReceiver base;
  Sink* sink;
};

SinkReceiver receiver_for(Sink& sink) {
  SinkReceiver receiver{*None_Receiver, &sink};
  receiver.base.mydest = DestTransientRel;
  receiver.base.receiveSlot = [](TupleTableSlot* row, DestReceiver* self) {
    reinterpret_cast<SinkReceiver*>(self)->sink->take(row);
    count_row();
    return true;
  };
  return receiver;
}

int workers_launched(PlanState* node) {
  if (node == nullptr) return 0;
  check_stack_depth();
  if (IsA(node, GatherState)) return reinterpret_cast<GatherState*>(node)->nworkers_launched;
  if (IsA(node, GatherMergeState)) {
    return reinterpret_cast<GatherMergeState*>(node)->nworkers_launched;
  }
  int most = 0;
  bulk::for_each_child(node, [&](PlanState* child) { most = Max(most, workers_launched(child)); });
  return most;
}

}  // namespace

RefreshCounts with_view(const Fill& fill, FunctionRef<RefreshCounts(Relation view)> work) {
  Assert(fill.snapshot->regd_count > 0);
  refuse_reentry(fill.view);
  MemoryContext context = create_context(CurrentMemoryContext, "livemv refresh");
  MemoryContext caller = MemoryContextSwitchTo(context);
  PushCopiedSnapshot(fill.snapshot);
  Relation view = table_open(fill.view, NoLock);

  RefreshCounts counts;
  const Running self{fill.view, running};
  with_value(running, &self, [&] { counts = work(view); });

  table_close(view, NoLock);
  PopActiveSnapshot();
  MemoryContextSwitchTo(caller);
  MemoryContextDelete(context);
  CommandCounterIncrement();
  return counts;
}

FillPlan plan_fill(const Fill& fill, bool workers_keep_rows) {
  if (!workers_keep_rows) return {plan_query(fill, fill.query), nullptr};
  PlannedStmt* statement = plan_with_free_gather(fill, copy(fill.query));
  Gather* gather = gather_of_final_rows(statement);
  if (gather != nullptr || !statement->parallelModeNeeded) return {statement, gather};

  // Rows do cross this plan's Gather, so it was chosen on a false cost.
  Query* divided = divide_groups(fill.query);
  PlannedStmt* whole = plan_query(fill, fill.query);
  if (divided == nullptr) return {whole, nullptr};
  // A branch that is parallel in itself could not be run by one worker.
  const char* never = "5TB";
  with_settings({{"min_parallel_table_scan_size", never}, {"min_parallel_index_scan_size", never}},
                [&] { statement = plan_query(fill, divided); });
  gather = gather_of_final_rows(statement);
  // The planner's own total leaves out the leader, which runs a branch too. The dearest is first.
  const auto* branches = gather != nullptr && IsA(outerPlan(gather), Append)
                             ? castNode(Append, outerPlan(gather))
                             : nullptr;
  const bool pays = branches != nullptr && branches->plan.parallel_aware &&
                    nth<Plan>(branches->appendplans, 0)->total_cost < whole->planTree->total_cost;
  return pays ? FillPlan{statement, gather} : FillPlan{whole, nullptr};
}

int run_fill(const Fill& fill, const FillPlan& plan, Sink& sink) {
  enter_phase(Phase::computing);
  SinkReceiver receiver = receiver_for(sink);
  const char* text = debug_query_string != nullptr ? debug_query_string : "livemv refresh";
  QueryDesc* query = describe_execution(plan.statement, text, &receiver.base);
  ExecutorStart(query, fill.executor_flags);
  check_columns(fill.view, query->tupDesc);
  add_leader_sink(query->planstate, sink);
  run_to_end(query);
  const int workers = workers_launched(query->planstate);
  end_execution(query);
  sink.finish();
  return workers;
}

}  // namespace livemv
