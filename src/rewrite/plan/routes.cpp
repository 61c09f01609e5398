#include "rewrite/plan/routes.hpp"

#include "pg/memory.hpp"

namespace livemv {
namespace {

constexpr const char* routes_name = "livemv routes";

Alternative* copy_alternative(const Alternative& from) {
  return create<Alternative>(copy(from.query), copy(from.plan), from.cost, list_copy(from.views),
                             list_copy(from.locks), list_copy(from.key_checked),
                             list_copy(from.constrained), list_copy(from.proof_xids),
                             list_copy(from.functions));
}

void copy_routes(ExtensibleNode* target, const ExtensibleNode* source) {
  auto& to = *reinterpret_cast<Routes*>(target);
  const auto& from = *reinterpret_cast<const Routes*>(source);
  to.statement = copy(from.statement);
  to.cursor_options = from.cursor_options;
  to.bound = from.bound;
  to.written_cost = from.written_cost;
  to.written_total = from.written_total;
  to.planning_steps = from.planning_steps;
  to.named = list_copy(from.named);
  for (const Alternative* alternative : each<Alternative>(from.alternatives)) {
    to.alternatives = lappend(to.alternatives, copy_alternative(*alternative));
  }
  to.waiting = list_copy(from.waiting);
  to.watched = list_copy(from.watched);
  to.stamp = from.stamp;
}

// Only debug_print_plan writes routes out. Parallel workers never get them.
const ExtensibleNodeMethods routes_methods = {
    .extnodename = routes_name,
    .node_size = sizeof(Routes),
    .nodeCopy = copy_routes,
    .nodeEqual = [](const ExtensibleNode* a, const ExtensibleNode* b) { return a == b; },
    .nodeOut = [](StringInfo, const ExtensibleNode*) {},
    .nodeRead = [](ExtensibleNode*) { elog(ERROR, "livemv routes cannot be read from text"); },
};

// The executor starts and ends every subplan, called or not.
const CustomExecMethods idle_methods = [] {
  CustomExecMethods methods{};
  methods.CustomName = routes_name;
  methods.BeginCustomScan = [](CustomScanState*, EState*, int) {};
  methods.ExecCustomScan = [](CustomScanState*) -> TupleTableSlot* { return nullptr; };
  methods.EndCustomScan = [](CustomScanState*) {};
  methods.ReScanCustomScan = [](CustomScanState*) {};
  return methods;
}();

const CustomScanMethods carrier_methods = {
    .CustomName = routes_name,
    .CreateCustomScanState =
        [](CustomScan*) {
          CustomScanState* state = makeNode(CustomScanState);
          state->methods = &idle_methods;
          return as_node(state);
        },
};

// The planner costs all the rows of a window, although `rank() <= 10` stops it after the first.
Cost never_spent(const Plan* plan) {
  while (plan != nullptr && !IsA(plan, Limit)) {
    const WindowAgg* window = as<WindowAgg>(plan);
    if (window != nullptr && window->runCondition != NIL && window->partNumCols == 0 &&
        window->topWindow)
      return plan->total_cost - plan->startup_cost;
    plan = IsA(plan, SubqueryScan) ? cast<SubqueryScan>(plan)->subplan : plan->lefttree;
  }
  return 0;
}

}  // namespace

void register_routes() { RegisterExtensibleNodeMethods(&routes_methods); }

Routes* make_routes(Query* statement, const PlannedStmt* written, int cursor_options, bool bound) {
  auto* routes = create<Routes>();
  routes->node = {T_ExtensibleNode, routes_name};
  routes->statement = statement;
  routes->cursor_options = cursor_options;
  routes->bound = bound;
  routes->written_cost = cost_of(written->planTree, cursor_options);
  routes->written_total = written->planTree->total_cost;
  routes->stamp = current_stamp();
  return routes;
}

void attach_routes(PlannedStmt* plan, Routes* routes) {
  CustomScan* carrier = makeNode(CustomScan);
  carrier->methods = &carrier_methods;
  carrier->custom_private = list_of(routes);
  plan->subplans = lappend(plan->subplans, carrier);
}

Routes* routes_of(const PlannedStmt* plan) {
  for (const Plan* subplan : each<Plan>(plan->subplans)) {
    const CustomScan* carrier = as<CustomScan>(subplan);
    if (carrier != nullptr && carrier->methods == &carrier_methods) {
      return nth<Routes>(carrier->custom_private, 0);
    }
  }
  return nullptr;
}

void copy_dependencies(PlannedStmt* plan, const PlannedStmt* other) {
  plan->relationOids = list_concat_unique_oid(plan->relationOids, other->relationOids);
  for (const PlanInvalItem* item : each<PlanInvalItem>(other->invalItems)) {
    plan->invalItems = lappend(plan->invalItems, copy(item));
  }
}

List* relations_of(const PlannedStmt* plan) {
  List* relations = NIL;
  for (const RangeTblEntry* entry : each<RangeTblEntry>(plan->rtable)) {
    if (entry->rtekind == RTE_RELATION) relations = lappend_oid(relations, entry->relid);
  }
  list_sort(relations, list_oid_cmp);
  list_deduplicate_oid(relations);
  return relations;
}

Cost cost_of(const Plan* plan, int cursor_options) {
  const bool in_part = (cursor_options & CURSOR_OPT_FAST_PLAN) != 0;
  const double fraction = in_part ? cursor_tuple_fraction : 1.0;
  const Cost planned = plan->startup_cost + (fraction * (plan->total_cost - plan->startup_cost));
  return std::max(0.0, std::min(planned, plan->total_cost - never_spent(plan)));
}

}  // namespace livemv
