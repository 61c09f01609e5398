#include "rewrite/fence.hpp"

#include "maintain/private_errors.hpp"
#include "pg/bulk.hpp"
#include "pg/query.hpp"
#include "pg/run_query.hpp"
#include "rewrite/gate.hpp"

namespace livemv {
namespace {

constexpr const char* description = "the definition of a live view";

// The rewriter applies the owner's policies, and the executor checks the owner's rights.
PlannedStmt* plan_definition(const LiveView& view) {
  Query* query = copy(view.definition->stated);
  // Before 16 a rule has unused entries for its own view, which the gate would take for reads.
  for (RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
    if (entry->rtekind == RTE_RELATION && entry->relid == view.relid) entry->rtekind = RTE_RESULT;
  }
  query = rewritten(query);
  query->queryId = 0;
  return pg_plan_query(query, description, CURSOR_OPT_PARALLEL_OK, nullptr);
}

}  // namespace

bool can_inline(const LiveView& view) {
  const Definition& definition = *view.definition;
  return view.pinned.empty() && view.problem == nullptr && !definition.refusal &&
         definition.unstable == nullptr && !definition.calls_user_code &&
         !definition.has_foreign_table &&
         (may_see_errors(GetUserId(), view) || !may_quote_values(definition.query));
}

void compute_definition(const LiveView& view, Snapshot snapshot, Tuplestorestate* rows) {
  check_stack_depth();
  TupleDesc columns = ExecTypeFromTL(select_all(relation_entry(view.relid, false))->targetList);
  DestReceiver* receiver = CreateDestReceiver(DestTuplestore);
  SetTuplestoreDestReceiverParams(receiver, rows, CurrentMemoryContext, false, columns,
                                  "a live view's definition does not fit its columns");

  PushActiveSnapshot(snapshot);
  as_owner(view, [&] {
    QueryDesc* query = CreateQueryDesc(plan_definition(view), description, snapshot,
                                       InvalidSnapshot, receiver, nullptr, nullptr, 0);
    // The hook leaves maintenance alone, but the views upstream may be stale too.
    start_through_gate(query, 0, ExecutorStart);
    bulk::run_to_end(query);
    ExecutorFinish(query);
    ExecutorEnd(query);
    FreeQueryDesc(query);
  });
  PopActiveSnapshot();
  receiver->rDestroy(receiver);
}

}  // namespace livemv
