#include "exec/run_query.hpp"

#include "pg/nodes.hpp"

namespace livemv {

QueryDesc* describe_execution(PlannedStmt* plan, const char* text, DestReceiver* receiver,
                              QueryEnvironment* environment) {
  return CreateQueryDesc(plan, text, GetActiveSnapshot(), InvalidSnapshot, receiver, nullptr,
                         environment, 0);
}

void run_to_end(QueryDesc* query) {
#if PG_VERSION_NUM >= 180000
  ExecutorRun(query, ForwardScanDirection, 0);
#else
  ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
}

void end_execution(QueryDesc* query) {
  ExecutorFinish(query);
  ExecutorEnd(query);
  FreeQueryDesc(query);
}

void execute(PlannedStmt* plan, const char* text, DestReceiver* receiver,
             QueryEnvironment* environment) {
  QueryDesc* query = describe_execution(plan, text, receiver, environment);
  ExecutorStart(query, 0);
  run_to_end(query);
  end_execution(query);
}

void for_each_result(PlannedStmt* plan, FunctionRef<void(TupleTableSlot*)> visit) {
  struct Receiver {
    DestReceiver base;
    FunctionRef<void(TupleTableSlot*)> visit;
  } receiver{*None_Receiver, visit};
  receiver.base.receiveSlot = [](TupleTableSlot* row, DestReceiver* self) {
    reinterpret_cast<Receiver*>(self)->visit(row);
    return true;
  };
  execute(plan, "", &receiver.base, nullptr);
}

Query* rewritten(const Query* select) {
  Query* query = copy(select);
  AcquireRewriteLocks(query, true, false);
  return nth<Query>(QueryRewrite(query), 0);
}

}  // namespace livemv
