// The server can say whether any trigger is queued for a table. But it walks the whole queue to do
// so, and counts deferred foreign keys and users' triggers too. So it is asked only as a last
// resort.
//
// Our trigger is never deferred, and fires before the writer closes the table. The executor
// captures the rows of its own targets inline. Whatever else writes a table opens it for itself:
// COPY, TRUNCATE, logical replication, and the routing of a row to a partition. So if the executors
// that we know of account for every reference to a table, none of its rows is waiting. The
// exceptions are these:
//
// - A foreign key's action leaves its triggers to the statement that set it off, which matters if
//   it has routed a row.
// - TimescaleDB may close a chunk in the middle of a statement, but keeps the hypertable open.
// - The WHEN conditions of other triggers run after a row is written, and before it is captured.
//
// To count too few references is always safe.
#include "capture/writes_under_way.hpp"
#include "pg/catalogs.hpp"
#include "pg/code_guard.hpp"
#include "pg/locks.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

// It lives in the executor's own memory, and leaves the list when that is freed at the latest.
struct Executor {
  dlist_node link;
  MemoryContextCallback on_free;
  EState* state;  // null once it has left the list
  PlanState* top;
  SubTransactionId started_in;
  std::optional<bool> has_risky_condition;
};

dlist_head executors = DLIST_STATIC_INIT(executors);  // the latest first

// Whether a statement of this transaction may have ended with rows of a partition still queued. In
// the transaction that loads the library, nobody has watched.
bool left_rows_queued = true;

// `visit` returns whether to go on, and may forget the executor.
void for_each_executor(FunctionRef<bool(Executor&)> visit) {
  for (dlist_node* next = executors.head.next; next != &executors.head;) {
    if (!visit(*reinterpret_cast<Executor*>(std::exchange(next, next->next)))) return;
  }
}

void forget(Executor& executor) {
  if (std::exchange(executor.state, nullptr) != nullptr) dlist_delete(&executor.link);
}

bool is_condition(const Trigger& trigger) {
  // capture_inline gives our own trigger an empty one.
  return TRIGGER_FOR_AFTER(trigger.tgtype) && trigger.tgqual != nullptr && *trigger.tgqual != 0;
}

bool may_run_query(const Trigger& trigger) {
  if (!is_condition(trigger)) return false;
  const auto may_query = [](Oid function) {
    return !is_built_in(function) || func_volatile(function) == PROVOLATILE_VOLATILE ||
           func_parallel(function) != PROPARALLEL_SAFE;
  };
  return any_node(stringToNode(trigger.tgqual), [&](Node* node, int) {
    return IsA(node, CoerceToDomain) || calls_function(node, may_query);
  });
}

bool any_trigger(const TriggerDesc* triggers, bool (*test)(const Trigger&)) {
  return triggers != nullptr &&
         std::ranges::any_of(std::span(triggers->triggers, triggers->numtriggers), test);
}

bool has_risky_condition(Executor& executor) {
  if (executor.has_risky_condition) return *executor.has_risky_condition;
  bool found = false;
  for (const auto* target : each<ResultRelInfo>(executor.state->es_opened_result_relations))
    found = found || any_trigger(target->ri_TrigDesc, may_run_query);
  return executor.has_risky_condition.emplace(found);
}

// The references to tables that are held by executors which leave no row uncaptured.
class KnownReferences {
 public:
  KnownReferences() {
    for_each_executor([&](Executor& executor) {
      if (has_risky_condition(executor)) return true;
      const EState* state = executor.state;
      for (Relation table : std::span(state->es_relations, state->es_range_table_size)) add(table);
      for (const auto* fired : each<ResultRelInfo>(state->es_trig_target_relations))
        add(fired->ri_RelationDesc);
      add_scans(executor.top);
      return true;
    });
    std::ranges::sort(tables_);
  }

  int count(Relation table) const {
    const auto [first, last] = std::equal_range(tables_.begin(), tables_.end(), table);
    return static_cast<int>(last - first);
  }

 private:
  void add(Relation table) {
    if (table != nullptr) tables_.push_back(table);
  }

  // A heap scan takes a reference of its own. A set keeps a shared subplan from counting twice.
  void add_scans(PlanState* node) {
    if (node == nullptr || !seen_.insert(node).second) return;
    if (IsA(node, SeqScanState) || IsA(node, BitmapHeapScanState) || IsA(node, TidScanState)) {
      const TableScanDesc scan = reinterpret_cast<ScanState*>(node)->ss_currentScanDesc;
      if (scan != nullptr && scan->rs_rd->rd_tableam == GetHeapamTableAmRoutine()) add(scan->rs_rd);
    }
    walk_plan_state(
        node, [&](Node* child) { return add_scans(reinterpret_cast<PlanState*>(child)), false; });
  }

  Vector<Relation> tables_;
  Set<const PlanState*> seen_;
};

bool is_open(Oid relid) {
  Relation table = RelationIdGetRelation(relid);
  if (table == nullptr) return false;
  const bool has_others = table->rd_refcnt > 1;
  RelationClose(table);
  return has_others;
}

bool has_uncaptured_rows(const Source& source, Oid relid, std::optional<KnownReferences>& known) {
  const bool may_truncate = holds_lock(relid, AccessExclusiveLock);
  if (!may_truncate && !holds_lock(relid, RowExclusiveLock)) return false;
  Relation table = RelationIdGetRelation(relid);
  if (table == nullptr) return false;
  const int references = table->rd_refcnt - 1;
  if (references > 0 && !known) known.emplace();
  Assert(!known || known->count(table) <= references);
  const bool has_other_writer = references > 0 && known->count(table) < references;
  const bool is_partition = table->rd_rel->relispartition;
  const bool may_be_chunk = !is_partition && relid != source.relid;
  // A TRUNCATE empties all its tables before it queues the trigger of any.
  const bool is_between =
      has_other_writer && (may_truncate || any_trigger(table->trigdesc, is_condition));
  RelationClose(table);

  const bool may_be_queued = has_other_writer ||
                             ((is_partition || may_be_chunk) && left_rows_queued) ||
                             (may_be_chunk && is_open(source.relid));
  return is_between || (may_be_queued && AfterTriggerPendingOnRel(relid));
}

}  // namespace

bool has_uncaptured_writes(const LiveView& view) {
  if (!TransactionIdIsValid(GetTopTransactionIdIfAny())) return false;
  if (IsParallelWorker()) return true;  // only the leader knows
  std::optional<KnownReferences> known;
  for (const Source& source : view.definition->sources) {
    for (const Oid table : source.tables) {
      if (has_uncaptured_rows(source, table, known)) return true;
    }
  }
  return false;
}

// Such a check waits only while its writer has the table open, or while the triggers of the
// statement whose cascade wrote it are firing.
std::optional<Oid> table_with_unchecked_keys(const List* tables) {
  Vector<Oid> written;
  for (const Oid table : each<Oid>(tables)) {
    if (holds_lock(table, RowExclusiveLock)) written.push_back(table);
  }
  if (written.empty() || (std::ranges::none_of(written, is_open) &&
                          DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) == 0)) {
    return std::nullopt;
  }
  const auto found = std::ranges::find_if(written, AfterTriggerPendingOnRel);
  return found != written.end() ? std::optional(*found) : std::nullopt;
}

void note_executor(const QueryDesc* query) {
  const InContext scope(query->estate->es_query_cxt);
  auto* executor = create<Executor>();
  executor->state = query->estate;
  executor->top = query->planstate;
  executor->started_in = GetCurrentSubTransactionId();
  executor->on_free.func = [](void* freed) { forget(*static_cast<Executor*>(freed)); };
  executor->on_free.arg = executor;
  MemoryContextRegisterResetCallback(CurrentMemoryContext, &executor->on_free);
  dlist_push_head(&executors, &executor->link);
}

void forget_executor(const QueryDesc* query) {
  const EState* state = query->estate;
  if ((state->es_top_eflags & EXEC_FLAG_SKIP_TRIGGERS) != 0 &&
      (query->operation == CMD_INSERT || state->es_tuple_routing_result_relations != NIL)) {
    left_rows_queued = true;
  }
  for_each_executor([&](Executor& executor) {
    if (executor.state != state) return true;
    return forget(executor), false;
  });
}

// A cursor from before the subtransaction loses its references too, if it failed there. A writer
// from before it is still running.
void forget_executors_since(SubTransactionId aborted) {
  for_each_executor([&](Executor& executor) {
    if (executor.started_in >= aborted || executor.state->es_opened_result_relations == NIL)
      forget(executor);
    return true;
  });
}

void forget_all_executors() {
  for_each_executor([](Executor& executor) { return forget(executor), true; });
  left_rows_queued = false;
}

}  // namespace livemv
