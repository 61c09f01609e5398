// Compiler turns the plan into a tree of steps, each of which is a source of rows, a filter and a
// projection. It gives up on any node that it does not know, and the executor then runs the plan.
//
// Run pushes rows up that tree, where the executor would pull them. So a step needs no state
// between rows, and a nested loop is two nested calls.
#include "exec/pipeline.hpp"

#include "exec/index_scan.hpp"
#include "exec/recent_rows.hpp"
#include "pg/locks.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

// Beside a plan that costs more than this, starting an executor is negligible.
constexpr double highest_cost = 300;

struct NamedScan {
  const char* name;
  TupleTableSlot* slot;
};

struct TableScan {
  Oid table;
};

struct IndexLookup {
  Oid table;
  Oid index;
  ScanDirection direction;
  ScanKey keys = nullptr;
  int key_count = 0;
  IndexRuntimeKeyInfo* computed_keys = nullptr;
  int computed_key_count = 0;
  ExprState* recheck = nullptr;
  // The expressions of an index-only scan read the index's columns. It takes them from the row.
  ProjectionInfo* index_columns = nullptr;
  // Set if a key leads to one row that matters, which is then looked for where it last was.
  bool recalls = false;
};

struct Loop {
  JoinType type;
  const Pipeline::Step* outer;
  const Pipeline::Step* inner;
  const List* parameters;
  bool matches_once;
  ExprState* condition;
  TupleTableSlot* nulls;  // of the inner side
};

using Source = std::variant<NamedScan, TableScan, IndexLookup, Loop>;

}  // namespace

struct Pipeline::Step {
  int number;
  Source source;
  ExprState* filter;
  ProjectionInfo* outputs;  // null where the scanned row will do
};

namespace {

using Step = Pipeline::Step;

TupleTableSlot* virtual_slot(TupleDesc columns) {
  return MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
}

ProjectionInfo* projection_of(List* outputs) {
  return ExecBuildProjectionInfo(outputs, nullptr, virtual_slot(ExecTypeFromTL(outputs)), nullptr,
                                 nullptr);
}

bool are_leading_columns(const List* outputs) {
  for (const TargetEntry* output : each<TargetEntry>(outputs)) {
    const Var* var = as<Var>(output->expr);
    if (var == nullptr || var->varattno != output->resno) return false;
  }
  return true;
}

// Whole rows and system columns need a plan node around them.
bool needs_executor(const void* expressions) {
  return any_node(expressions, [](Node* node, int /*depth*/) {
    const Var* var = as<Var>(node);
    return var != nullptr && var->varattno <= 0;
  });
}

// An index's expression may be code that the query does not name, and that its role may not run.
bool are_all_columns(const List* outputs) {
  for (const TargetEntry* output : each<TargetEntry>(outputs)) {
    if (!IsA(output->expr, Var)) return false;
  }
  return true;
}

bool has_plain_keys(const IndexLookup& lookup) {
  return std::ranges::all_of(std::span(lookup.computed_keys, lookup.computed_key_count),
                             [](const IndexRuntimeKeyInfo& key) {
                               return get_typbyval(exprType(as_node(key.key_expr->expr)));
                             });
}

uint32 hash_keys(const IndexLookup& lookup) {
  uint32 hash = lookup.index;
  for (const IndexRuntimeKeyInfo& key :
       std::span(lookup.computed_keys, lookup.computed_key_count)) {
    hash = murmurhash32(hash) + static_cast<uint32>(key.scan_key->sk_argument);
  }
  return hash;
}

class Compiler {
 public:
  explicit Compiler(const PlannedStmt* statement) : statement_(statement) {}

  // With `one_will_do`, the reader stops at the first row that it can use.
  const Step* step_for(const Plan* plan, bool one_will_do = false) {
    check_stack_depth();
    // These two only keep their input's rows, and have its columns.
    if (IsA(plan, Memoize) || IsA(plan, Material)) {
      return step_for(plan->lefttree, one_will_do);
    }
    if (needs_executor(plan->targetlist) || needs_executor(plan->qual)) return nullptr;
    std::optional<Source> source = source_of(plan);
    if (!source) return nullptr;
    if (auto* lookup = std::get_if<IndexLookup>(&*source)) lookup->recalls &= one_will_do;
    const bool as_scanned = !IsA(plan, NestLoop) && are_leading_columns(plan->targetlist);
    return create<Step>(count++, *source, ExecInitQual(plan->qual, nullptr),
                        as_scanned ? nullptr : projection_of(plan->targetlist));
  }

  int count = 0;

 private:
  std::optional<Source> source_of(const Plan* plan) {
    switch (nodeTag(plan)) {
      case T_NamedTuplestoreScan:
        return named_scan(plan);
      case T_SeqScan:
        return TableScan{entry_of(plan)->relid};
      case T_IndexScan: {
        const auto* scan = reinterpret_cast<const IndexScan*>(plan);
        if (scan->indexorderby != NIL) return std::nullopt;
        return lookup({entry_of(plan)->relid, scan->indexid, scan->indexorderdir}, scan->indexqual,
                      scan->indexqualorig, NIL);
      }
      case T_IndexOnlyScan: {
        const auto* scan = reinterpret_cast<const IndexOnlyScan*>(plan);
        if (scan->indexorderby != NIL || !are_all_columns(scan->indextlist)) return std::nullopt;
        return lookup({entry_of(plan)->relid, scan->indexid, scan->indexorderdir}, scan->indexqual,
                      scan->recheckqual, scan->indextlist);
      }
      case T_NestLoop:
        return loop(reinterpret_cast<const NestLoop*>(plan));
      default:
        return std::nullopt;
    }
  }

  const RangeTblEntry* entry_of(const Plan* scan) const {
    return rt_fetch(reinterpret_cast<const Scan*>(scan)->scanrelid, statement_->rtable);
  }

  // A plan keeps the names of a tuplestore's columns, but the types only of those that it reads.
  NamedScan named_scan(const Plan* plan) const {
    const RangeTblEntry* entry = entry_of(plan);
    TupleDesc columns = CreateTemplateTupleDesc(list_length(entry->eref->colnames));
    for (int i = 0; i < columns->natts; ++i) describe_column(columns, i, "unread", BOOLOID);
    any_node(list_of(plan->targetlist, plan->qual), [&](Node* node, int /*depth*/) {
      if (const Var* var = as<Var>(node)) {
        describe_column(columns, var->varattno - 1, "read", var->vartype, var->vartypmod,
                        var->varcollid);
      }
      return false;
    });
    return {entry->enrname, virtual_slot(columns)};
  }

  static std::optional<Source> lookup(IndexLookup result, List* conditions, List* recheck,
                                      List* index_columns) {
    if (needs_executor(recheck)) return std::nullopt;
    lock_relation(result.index, AccessShareLock);
    Relation index = index_open(result.index, NoLock);
    ExecIndexBuildScanKeys(nullptr, index, conditions, false, &result.keys, &result.key_count,
                           &result.computed_keys, &result.computed_key_count, nullptr, nullptr);
    // The plan leaves out the conditions that a partial index implies.
    result.recalls = RelationGetIndexPredicate(index) == NIL && has_plain_keys(result);
    index_close(index, NoLock);
    result.recheck = ExecInitQual(recheck, nullptr);
    if (index_columns != NIL) result.index_columns = projection_of(index_columns);
    if (result.direction == NoMovementScanDirection) result.direction = ForwardScanDirection;
    return result;
  }

  std::optional<Source> loop(const NestLoop* plan) {
    const Join& join = plan->join;
    const Step* outer = step_for(join.plan.lefttree);
    const bool once = join.inner_unique || join.jointype == JOIN_SEMI || join.jointype == JOIN_ANTI;
    const Step* inner = outer != nullptr ? step_for(join.plan.righttree, once) : nullptr;
    if (inner == nullptr) return std::nullopt;
    TupleTableSlot* nulls = virtual_slot(ExecTypeFromTL(join.plan.righttree->targetlist));
    return Loop{join.jointype,
                outer,
                inner,
                plan->nestParams,
                once,
                ExecInitQual(join.joinqual, nullptr),
                ExecStoreAllNullTuple(nulls)};
  }

  const PlannedStmt* statement_;
};

// Each step hands its rows to the next, until that one returns false. Only scans loop, so only they
// reset memory: all that is computed from a row lives as long as the row does.
class Run {
 public:
  using Next = FunctionRef<bool(TupleTableSlot*)>;

  Run(const Pipeline& pipeline, ParamListInfo parameters, Pipeline::NamedRows named_rows)
      : named_rows_(named_rows), open_(pipeline.step_count) {
    blank_.type = T_ExprContext;
    blank_.ecxt_per_query_memory = GetMemoryChunkContext(const_cast<Pipeline*>(&pipeline));
    blank_.ecxt_param_list_info = parameters;
    blank_.ecxt_param_exec_vals = create_array<ParamExecData>(pipeline.parameter_count);
  }

  ~Run() {
    for (const Open& open : open_) {
      if (open.lookup != nullptr) index_endscan(open.lookup);
      if (open.scan != nullptr) table_endscan(open.scan);
      if (open.slot != nullptr) ExecDropSingleTupleTableSlot(open.slot);
      if (open.index != nullptr) index_close(open.index, NoLock);
      if (open.table != nullptr) table_close(open.table, NoLock);
    }
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  // Returns whether `next` wants more.
  bool produce(const Step& step, Next next) {
    check_stack_depth();
    return std::visit([&](const auto& source) { return produce(step, source, next); }, step.source);
  }

 private:
  struct Open {
    Relation table = nullptr;
    Relation index = nullptr;
    TupleTableSlot* slot = nullptr;
    TableScanDesc scan = nullptr;
    IndexScanDesc lookup = nullptr;
  };

  ExprContext reading(TupleTableSlot* scanned, TupleTableSlot* outer = nullptr,
                      TupleTableSlot* inner = nullptr) const {
    ExprContext rows = blank_;
    rows.ecxt_per_tuple_memory = CurrentMemoryContext;
    rows.ecxt_scantuple = scanned;
    rows.ecxt_outertuple = outer;
    rows.ecxt_innertuple = inner;
    return rows;
  }

  static TupleTableSlot* project(ProjectionInfo* projection, ExprContext& rows) {
    projection->pi_exprContext = &rows;
    return ExecProject(projection);
  }

  static bool finish(const Step& step, ExprContext rows, Next next) {
    if (!ExecQual(step.filter, &rows)) return true;
    return next(step.outputs != nullptr ? project(step.outputs, rows) : rows.ecxt_scantuple);
  }

  bool produce(const Step& step, const NamedScan& scan, Next next) {
    bool more = true;
    named_rows_(scan.name, [&](Row row) {
      if (!more) return;
      store_row(scan.slot, row);
      more = finish(step, reading(scan.slot), next);
    });
    return more;
  }

  bool produce(const Step& step, const TableScan& scan, Next next) {
    Open& open = open_[step.number];
    {
      const InContext scope(context_);
      if (open.scan != nullptr) {
        table_rescan(open.scan, nullptr);
      } else {
        open_table(open, scan.table);
        open.scan = table_beginscan(open.table, GetActiveSnapshot(), 0, nullptr);
      }
    }
    return for_each_row(
        [&] { return table_scan_getnextslot(open.scan, ForwardScanDirection, open.slot); },
        [&] { return finish(step, reading(open.slot), next); });
  }

  bool produce(const Step& step, const IndexLookup& lookup, Next next) {
    Open& open = open_[step.number];
    ExprContext parameters = reading(nullptr);
    ExecIndexEvalRuntimeKeys(&parameters, lookup.computed_keys, lookup.computed_key_count);
    const auto visit = [&](bool recheck) {
      ExprContext rows = reading(open.slot);
      if (lookup.index_columns != nullptr)
        rows.ecxt_scantuple = project(lookup.index_columns, rows);
      return (recheck && !ExecQual(lookup.recheck, &rows)) || finish(step, rows, next);
    };
    open_table(open, lookup.table);
    const uint32 hash = lookup.recalls ? hash_keys(lookup) : 0;
    if (lookup.recalls && recall_row(open.table, hash, GetActiveSnapshot(), open.slot) &&
        !visit(true)) {
      return false;
    }

    start_lookup(open, lookup);
    ItemPointerData indexed_tid;
    return for_each_row(
        [&] { return next_indexed_row(open.lookup, lookup.direction, open.slot, indexed_tid); },
        [&] {
          if (lookup.recalls) remember_row(open.table, hash, indexed_tid, open.slot);
          return visit(open.lookup->xs_recheck);
        });
  }

  bool produce(const Step& step, const Loop& loop, Next next) {
    return produce(*loop.outer, [&](TupleTableSlot* outer) {
      for (const NestLoopParam* parameter : each<NestLoopParam>(loop.parameters)) {
        ParamExecData& value = blank_.ecxt_param_exec_vals[parameter->paramno];
        value.value = slot_getattr(outer, parameter->paramval->varattno, &value.isnull);
      }
      bool matched = false;
      bool more = true;
      produce(*loop.inner, [&](TupleTableSlot* inner) {
        ExprContext rows = reading(nullptr, outer, inner);
        if (!ExecQual(loop.condition, &rows)) return true;
        matched = true;
        if (loop.type != JOIN_ANTI) more = finish(step, rows, next);
        return more && !loop.matches_once;
      });
      const bool keeps_unmatched = loop.type == JOIN_LEFT || loop.type == JOIN_ANTI;
      if (matched || !keeps_unmatched) return more;
      return finish(step, reading(nullptr, outer, loop.nulls), next);
    });
  }

  void start_lookup(Open& open, const IndexLookup& lookup) const {
    const InContext scope(context_);
    if (open.lookup == nullptr) {
      lock_relation(lookup.index, AccessShareLock);
      open.index = index_open(lookup.index, NoLock);
      open.lookup = begin_index_scan(open.table, open.index, GetActiveSnapshot(), lookup.key_count);
    }
    // A scan copies its keys, so what their functions cache is never found again.
    for (ScanKeyData& key : std::span(lookup.keys, lookup.key_count))
      key.sk_func.fn_mcxt = context_;
    index_rescan(open.lookup, lookup.keys, lookup.key_count, nullptr, 0);
  }

  void open_table(Open& open, Oid relid) const {
    if (open.table != nullptr) return;
    const InContext scope(context_);
    open.table = table_open(relid, NoLock);  // which asserts that the caller has locked it
    open.slot = table_slot_create(open.table, nullptr);
  }

  bool for_each_row(FunctionRef<bool()> fetch, FunctionRef<bool()> visit) const {
    const auto fetched = [&] {
      const InContext scope(context_);
      return fetch();
    };
    Scratch scratch(few_rows);
    bool more = true;
    while (more && fetched()) scratch.run([&] { more = visit(); });
    return more;
  }

  MemoryContext context_ = CurrentMemoryContext;
  Pipeline::NamedRows named_rows_;
  ExprContext blank_{};
  Vector<Open> open_;
};

}  // namespace

Pipeline* Pipeline::compile(const PlannedStmt* plan) {
  if (plan->subplans != NIL || plan->planTree->total_cost > highest_cost) return nullptr;
  Compiler compiler(plan);
  const Step* root = compiler.step_for(plan->planTree);
  if (root == nullptr) return nullptr;
  return create<Pipeline>(root, compiler.count, list_length(plan->paramExecTypes));
}

void Pipeline::run(ParamListInfo parameters, NamedRows named_rows,
                   FunctionRef<bool(Row)> visit) const {
  Assert(ActiveSnapshotSet());
  Scratch().run([&] {
    Run(*this, parameters, named_rows).produce(*root, [&](TupleTableSlot* slot) {
      return visit(row_of(slot));
    });
  });
}

}  // namespace livemv
