// The plan node with which parallel workers keep their rows:
//
//   Gather                              gets only the rows that a worker's sink refuses
//     -> Parallel Custom Scan (livemv sink)
//          -> the view's plan
//
// A worker opens its sink at its first row, from a segment that the node names. The leader's copy
// of the node feeds the sink that also gets what comes out of the Gather.
#include "catalog/progress.hpp"
#include "pg/memory.hpp"
#include "pg/nodes.hpp"
#include "refresh/sink.hpp"

namespace livemv {
namespace {

constexpr const char* node_name = "livemv sink";

// The Gather reads the workers' queues only between the rows that the leader's node returns.
constexpr int leader_rows_between_reads = 256;

struct SinkScan {
  CustomScanState base;
  Sink* sink;
  dsm_segment* segment;  // in a worker
};

SinkScan* sink_scan(CustomScanState* node) { return reinterpret_cast<SinkScan*>(node); }

TupleTableSlot* next_row(PlanState* node) {
  TupleTableSlot* row = ExecProcNode(outerPlanState(node));
  if (TupIsNull(row)) return nullptr;
  if (node->ps_ProjInfo == nullptr) return row;
  node->ps_ExprContext->ecxt_outertuple = row;
  return ExecProject(node->ps_ProjInfo);
}

void open_sink(SinkScan* scan) {
  const List* settings = cast<CustomScan>(scan->base.ss.ps.plan)->custom_private;
  scan->segment = attach_segment(static_cast<dsm_handle>(lsecond_int(settings)));
  const bool pages = static_cast<SinkKind>(linitial_int(settings)) == SinkKind::pages;
  scan->sink = pages ? open_page_sink(scan->segment) : open_partition_sink(scan->segment);
}

TupleTableSlot* run_in_worker(CustomScanState* node) {
  SinkScan* scan = sink_scan(node);
  while (TupleTableSlot* row = next_row(&node->ss.ps)) {
    if (scan->sink == nullptr) open_sink(scan);
    if (!scan->sink->take(row)) return row;
    count_row();
  }
  if (scan->sink != nullptr) {
    scan->sink->finish();
    scan->sink = nullptr;
    dsm_detach(scan->segment);
  }
  return nullptr;
}

TupleTableSlot* run_in_leader(CustomScanState* node) {
  Sink* sink = sink_scan(node)->sink;
  for (int taken = 0;; taken++) {
    TupleTableSlot* row = next_row(&node->ss.ps);
    if (row == nullptr || sink == nullptr || taken == leader_rows_between_reads) return row;
    sink->take(row);
    count_row();
  }
}

void begin(CustomScanState* node, EState* estate, int flags) {
  PlanState* self = &node->ss.ps;
  outerPlanState(self) = ExecInitNode(outerPlan(self->plan), estate, flags);
  ExecConditionalAssignProjectionInfo(self, ExecGetResultType(outerPlanState(self)), OUTER_VAR);
  self->resultopsset = true;
  self->resultopsfixed = false;
}

const CustomExecMethods exec_methods = [] {
  CustomExecMethods methods{};
  methods.CustomName = node_name;
  methods.BeginCustomScan = begin;
  methods.ExecCustomScan = [](CustomScanState* node) {
    return IsParallelWorker() ? run_in_worker(node) : run_in_leader(node);
  };
  methods.EndCustomScan = [](CustomScanState* node) { ExecEndNode(outerPlanState(node)); };
  methods.ReScanCustomScan = [](CustomScanState*) { elog(ERROR, "cannot fill a view twice"); };
  return methods;
}();

Node* create_state(CustomScan* /*plan*/) {
  auto* scan = create<SinkScan>();
  NodeSetTag(scan, T_CustomScanState);
  scan->base.methods = &exec_methods;
  return as_node(scan);
}

const CustomScanMethods scan_methods = {node_name, create_state};

List* pass_through(const List* targets) {
  List* result = NIL;
  for (TargetEntry* entry : each<TargetEntry>(targets)) {
    TargetEntry* passed = flatCopyTargetEntry(entry);
    passed->expr = as_expr(makeVarFromTargetEntry(OUTER_VAR, entry));
    result = lappend(result, passed);
  }
  return result;
}

}  // namespace

void register_sink_scan() { RegisterCustomScanMethods(&scan_methods); }

dsm_segment* attach_segment(dsm_handle handle) {
  dsm_segment* segment = dsm_attach(handle);
  if (segment == nullptr) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("could not map dynamic shared memory segment"));
  }
  return segment;
}

void add_worker_sinks(const FillPlan& plan, SinkKind kind, dsm_segment* segment) {
  Plan* gather = &plan.gather->plan;
  Plan* input = outerPlan(gather);

  CustomScan* scan = makeNode(CustomScan);
  scan->methods = &scan_methods;
  scan->custom_private = lappend_int(lappend_int(NIL, static_cast<int>(kind)),
                                     static_cast<int>(dsm_segment_handle(segment)));
  Plan* node = &scan->scan.plan;
  node->startup_cost = input->startup_cost;
  node->total_cost = input->total_cost;
  node->plan_width = input->plan_width;
  node->parallel_aware = true;
  node->parallel_safe = true;
  node->plan_node_id = gather->plan_node_id;  // it need only be unique under the Gather
  node->targetlist = gather->targetlist;
  outerPlan(node) = input;

  gather->targetlist = pass_through(node->targetlist);
  outerPlan(gather) = node;
}

void add_leader_sink(PlanState* top, Sink& sink) {
  PlanState* below = outerPlanState(top);
  if (below == nullptr || !IsA(below, CustomScanState)) return;
  auto* node = reinterpret_cast<CustomScanState*>(below);
  if (node->methods == &exec_methods) sink_scan(node)->sink = &sink;
}

}  // namespace livemv
