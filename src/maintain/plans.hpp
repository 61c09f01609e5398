// Plans a query once, and runs it without the server's hooks.
#pragma once

#include "exec/pipeline.hpp"
#include "pg/watch.hpp"

namespace livemv {

// Which query a plan is for.
struct PlanKey {
  const void* query;  // the part of the program that it was built from, by its address
  // How that was varied: a linear term's changed leaves and their sizes, or a slice's null keys.
  // The last element is Evaluation's, for the inputs that are read through overlays.
  std::array<uint32, 12> variant{};

  auto operator<=>(const PlanKey&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct KeptPlan {
  PlannedStmt* statement;
  const Pipeline* pipeline = nullptr;  // a quicker way to run it

  double cost() const { return statement->planTree->total_cost; }
};

class PlanCache {
 public:
  // Returns the plan with its relations locked. The plan is valid until the next call.
  KeptPlan get(const PlanKey& key, FunctionRef<Query*()> build);

 private:
  struct Entry {
    MemoryContext context;
    KeptPlan plan;
    Watch* watch;
  };

  MemoryContext context_ = CurrentMemoryContext;
  Map<PlanKey, Entry> entries_;
};

// Locks the query's relations and seals it, which makes it ready for the planner.
Query* sealed(Query* query);
// Seals the query and plans it, in the current context.
PlannedStmt* plan_query(Query* query, ParamListInfo parameters = nullptr);

// Runs in the active snapshot, for as long as `visit` returns true. `visit` is called in a context
// that is reset between rows.
void run_plan(PlannedStmt* plan, ParamListInfo parameters, QueryEnvironment* environment,
              FunctionRef<bool(Row)> visit);

void register_tuplestore(QueryEnvironment* environment, const char* name, TupleDesc columns,
                         Tuplestorestate* rows);

}  // namespace livemv
