#include "rewrite/gate/definition_read.hpp"

#include "analysis/form/safety.hpp"
#include "catalog/lent_code.hpp"
#include "exec/run_query.hpp"
#include "maintain/private_errors.hpp"
#include "pg/query.hpp"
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
  query = narrowed(rewritten_for_owner(query), *view.definition, conditions);
  query->queryId = 0;
  return pg_plan_query(query, description, CURSOR_OPT_PARALLEL_OK, nullptr);
}

}  // namespace

bool can_inline(const LiveView& view) {
  const Definition& definition = *view.definition;
  return view.pinned.empty() && view.problem == nullptr && !definition.refusal &&
         view.can.follows_writes && !definition.calls_user_code &&
         (may_see_errors(GetUserId(), view) || !may_quote_values(definition.query));
}

void store_rows_of(PlannedStmt* plan, const char* text, Tuplestorestate* rows,
                   MemoryContext context, TupleDesc columns) {
  DestReceiver* receiver = CreateDestReceiver(DestTuplestore);
  SetTuplestoreDestReceiverParams(receiver, rows, context, false, columns,
                                  "a live view's definition does not fit its columns");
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
    as_owner(view, [&] {
      store_rows_of(plan_definition(view, conditions), description, rows, context, columns);
    });
  });
  PopActiveSnapshot();
}

bool must_read_sources() { return IsolationIsSerializable() && !(XactReadOnly && XactDeferrable); }

void read_sources(const LiveView& view, Snapshot snapshot, const List* conditions) {
  Tuplestorestate* unused = tuplestore_begin_heap(false, false, work_mem);
  compute_definition(view, snapshot, conditions, unused);
  tuplestore_end(unused);
}

}  // namespace livemv
