// The decision needs a place in the executor's tree, to be ended with it and to speak in EXPLAIN.
// It gets a node that is added once the executor has started, so that it changes no plan, and it
// does not matter which hook asked for instrumentation first. Only under EXPLAIN do rows pass
// through it; otherwise it waits among the subplans.
#include "rewrite/gate/gate_decision.hpp"

namespace livemv {
namespace {

struct DecisionState {
  CustomScanState scan;
  GateDecision* decision;
};

GateDecision* decision_of(CustomScanState* state) {
  return reinterpret_cast<DecisionState*>(state)->decision;
}

const char* name_of(Route route) {
  switch (route) {
    case Route::stored:
      return "stored";
    case Route::compensated:
      return "compensated";
    case Route::refused:
      return "error";
    default:
      return "sources";
  }
}

void explain_read(const Read& read, ExplainState* explain) {
  const char* name = get_rel_name(read.view);
  if (name == nullptr) return;
  if (explain->format == EXPLAIN_FORMAT_TEXT) {
    ExplainPropertyText(
        "Live View",
        psprintf("%s, %s (%s)", quote_identifier(name), name_of(read.route), read.reason), explain);
    return;
  }
  ExplainOpenGroup("Live View", nullptr, true, explain);
  ExplainPropertyText("View Name", name, explain);
  ExplainPropertyText("Route", name_of(read.route), explain);
  ExplainPropertyText("Reason", read.reason, explain);
  ExplainCloseGroup("Live View", nullptr, true, explain);
}

void explain_decision(CustomScanState* state, List* /*ancestors*/, ExplainState* explain) {
  ExplainOpenGroup("Live Views", "Live Views", false, explain);
  for (const Read& read : decision_of(state)->reads) explain_read(read, explain);
  for (const Read& read : decision_of(state)->passed_over) explain_read(read, explain);
  ExplainCloseGroup("Live Views", "Live Views", false, explain);
}

const CustomExecMethods decision_methods = [] {
  CustomExecMethods methods{};
  methods.CustomName = "livemv";
  methods.BeginCustomScan = [](CustomScanState*, EState*, int) {};
  methods.ExecCustomScan = [](CustomScanState* state) {
    return ExecProcNode(outerPlanState(state));
  };
  methods.ReScanCustomScan = [](CustomScanState* state) { ExecReScan(outerPlanState(state)); };
  methods.EndCustomScan = [](CustomScanState* state) { ExecEndNode(outerPlanState(state)); };
  methods.ExplainCustomScan = explain_decision;
  return methods;
}();

// Subplans are ended in order, after the main tree, so the last one outlives every reader.
const CustomExecMethods closing_methods = [] {
  CustomExecMethods methods = decision_methods;
  methods.EndCustomScan = [](CustomScanState* state) { release(decision_of(state)); };
  return methods;
}();

const CustomScanMethods plan_methods = {
    .CustomName = "livemv",
    .CreateCustomScanState =
        [](CustomScan*) {
          auto* state = create<DecisionState>();
          NodeSetTag(state, T_CustomScanState);
          state->scan.methods = &decision_methods;
          return as_node(state);
        },
};

CustomScanState* start_node(GateDecision* decision, EState* executor) {
  CustomScan* plan = makeNode(CustomScan);
  plan->methods = &plan_methods;
  auto* state = reinterpret_cast<DecisionState*>(ExecInitNode(&plan->scan.plan, executor, 0));
  state->decision = decision;
  return &state->scan;
}

void put_on_top(CustomScanState* state, QueryDesc* query) {
  Plan* below = query->planstate->plan;
  Plan* plan = state->ss.ps.plan;
  plan->lefttree = below;
  plan->startup_cost = below->startup_cost;
  plan->total_cost = below->total_cost;
  plan->plan_rows = below->plan_rows;
  plan->plan_width = below->plan_width;
  outerPlanState(state) = query->planstate;
  query->planstate = &state->ss.ps;
}

}  // namespace

const Read* GateDecision::find(Oid view) const {
  const auto found = std::ranges::find(reads, view, &Read::view);
  return found != reads.end() ? &*found : nullptr;
}

void release(GateDecision* decision) {
  for (Tuplestorestate* store : decision->stores) tuplestore_end(store);
  decision->stores.clear();
  decision->query->plannedstmt = decision->written;
  decision->query->queryEnv = decision->callers_environment;
}

void accompany(GateDecision* decision) {
  QueryDesc* query = decision->query;
  EState* executor = query->estate;
  MemoryContextSetParent(decision->context, executor->es_query_cxt);
  const InContext in_executor(executor->es_query_cxt);

  // auto_explain instruments cursors too, and WHERE CURRENT OF cannot see through our node.
  const bool is_cursor = (routes_of(decision->written)->cursor_options & CURSOR_OPT_FAST_PLAN) != 0;
  if ((executor->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY) != 0 ||
      (executor->es_instrument != 0 && !is_cursor)) {
    put_on_top(start_node(decision, executor), query);
  }
  if (!decision->stores.empty() || decision->owns_plan) {
    CustomScanState* closer = start_node(decision, executor);
    closer->methods = &closing_methods;
    executor->es_subplanstates = lappend(executor->es_subplanstates, closer);
  }
}

}  // namespace livemv
