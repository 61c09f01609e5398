#include "shards/coordinator.hpp"

#include "analysis/definition/expand_views.hpp"
#include "analysis/definition/other_extensions.hpp"
#include "catalog/extension.hpp"
#include "catalog/options_index.hpp"
#include "catalog/statistics.hpp"
#include "catalog/wake.hpp"
#include "commands/refresh.hpp"
#include "locking/shard_lock.hpp"
#include "pg/catalogs.hpp"
#include "pg/code_guard.hpp"
#include "pg/locks.hpp"
#include "pg/query.hpp"
#include "pg/scoped.hpp"
#include "pg/view_rule.hpp"
#include "pg/view_text.hpp"
#include "shards/citus.hpp"
#include "shards/node.hpp"

namespace livemv {
namespace {

// A node can lose its views with no change in the layout, as when its metadata is sent anew.
constexpr int64 recheck_period = USECS_PER_MINUTE;
// The counters of this relation are those of the set of sharded views.
constexpr Oid whole_set = ExtensionRelationId;

// Printing a definition would wait for locks, so something else stands for its text until
// add_fragments.
ShardedView describe(const LiveView& view) {
  ShardedView sharded{encode(find_options_index(view.relid).value_or(OptionsIndex{}).enrollment),
                      GetUserNameFromId(view.owner, false),
                      get_namespace_name(get_rel_namespace(view.relid)), get_rel_name(view.relid)};
  sharded.definition = psprintf(UINT64_FORMAT " %s %s", view.definition->fingerprint,
                                nodeToString(view.definition->stated->targetList),
                                nodeToString(relation_entry(view.relid, false)->eref));
  sharded.readers = readers_of(view.relid);
  return sharded;
}

uint64 state_of(uint64 hash, const char* text) {
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(text),
                             static_cast<int>(strlen(text)), hash) |
         1;
}

struct Known {
  Oid relid;
  uint64 id;
  uint64 hash;
  const char* readers;  // an array
  Set<Oid> tables;

  explicit Known(const LiveView& view)
      : relid(view.relid), id(view.id), tables(view.definition->unseen) {
    const ShardedView sharded = describe(view);
    hash = sharded.hash();
    readers = array_text(sharded.readers);
  }

  uint64 state(const char* layout) const { return state_of(state_of(hash, readers), layout); }
};

Map<uint64, Known> sharded_views() {
  Map<uint64, Known> views;
  for (const Oid relid : enrolled_views()) {
    const LiveView* view = find_live_view(relid);
    if (view != nullptr && view->can.is_sharded) views.emplace(view->id, Known(*view));
  }
  return views;
}

bool any_raw_node(Node* node, FunctionRef<bool(Node*)> test) {
  check_stack_depth();
  return test(node) ||
         walk_raw_children(node, [&](Node* child) { return any_raw_node(child, test); });
}

bool is_aggregate(const FuncCall* call) {
  const auto* candidate = FuncnameGetCandidates(call->funcname, -1, NIL, false, false, false, true);
  return candidate != nullptr && get_func_prokind(candidate->oid) == PROKIND_AGGREGATE;
}

// Why a view of the fragment would be of no use, or null.
const char* why_not_kept(const char* fragment, const Query* definition) {
  Node* tree = nth<RawStmt>(raw_parser(fragment, RAW_PARSE_DEFAULT), 0)->stmt;
  const auto calls = [&](std::string_view name) {
    return any_raw_node(tree, [&](Node* node) {
      return IsA(node, FuncCall) &&
             std::string_view(strVal(llast(cast<FuncCall>(node)->funcname))).starts_with(name);
    });
  };
  if (calls("read_intermediate_result")) return "its shards join rows that come from other nodes";
  if (calls("worker_partial_agg"))
    return "an aggregate of it has a state that Citus can only send as text";
  const bool computes = any_node(definition, [](Node* node, int) {
    const Query* query = as<Query>(node);
    return query != nullptr && (query->hasAggs || query->hasWindowFuncs ||
                                query->groupClause != NIL || query->distinctClause != NIL);
  });
  const bool shard_computes = any_raw_node(tree, [](Node* node) {
    if (const auto* call = as<FuncCall>(node)) return call->over != nullptr || is_aggregate(call);
    const auto* select = as<SelectStmt>(node);
    return select != nullptr && (select->groupClause != NIL || select->distinctClause != NIL);
  });
  return computes && !shard_computes ? "Citus fetches every row to compute it" : nullptr;
}

void add_fragments(ShardedView& sharded, const LiveView& view, int level) {
  const char* why = "Citus sends no query of it to a shard";
  Query* query = without_rule_entries(stored_query(view.relid));
  for (TargetEntry* output : each<TargetEntry>(outputs_of(query)))
    output->resname = get_attname(view.relid, output->resno, false);
  sharded.definition = portable_text(query, view.owner);
  as_reader_of_shards(view, view.owner, [&] {
    with_fixed_syntax([&] {
      change_setting("livemv.rewrite", "on");
      for (const Fragment& fragment : fragments_of(sharded.definition)) {
        const char* useless = why_not_kept(fragment.sql, view.definition->query);
        useless != nullptr ? void(why = useless) : sharded.fragments.push_back(fragment.sql);
      }
    });
  });
  if (!sharded.fragments.empty()) return;
  ereport(level, errmsg("live view %s cannot be kept on the shards: %s", view.name, why),
          errdetail("Each read of it runs its definition."),
          errhint("To have its stored rows read instead, set refresh_every."));
}

// A shard's writers wait while it is filled. One that is busy for long is left to its node's
// worker.
void fill(const Vector<NodeAnswer>& made, const Vector<Oid>& made_here) {
  Vector<NodeCall> calls;
  for (const NodeAnswer& answer : made) {
    for (const TextRow& row :
         answer.succeeded ? ask("SELECT unnest($1::oid[])", {answer.text}) : Vector<TextRow>()) {
      calls.push_back(
          {answer.node, without_long_waits(psprintf("SELECT livemv.refresh('%s')", row[0]))});
    }
  }
  call_nodes(calls);
  for (const Oid relid : made_here) refresh_view(relid, Method::incremental);
}

// Failures are reported at `level`.
bool have_all_succeeded(const Vector<NodeAnswer>& answers, int level) {
  bool all = true;
  for (const NodeAnswer& answer : answers) {
    all &= answer.succeeded;
    if (answer.succeeded) continue;
    ereport(level, errmsg("livemv could not update its views on %s", answer.failure()),
            errhint("The background worker keeps trying."));
  }
  return all;
}

void tell_nodes(const Known& known, Filling filling, int level) {
  set_counter(known.relid, Counter::shards_state, 0);
  const ErrorData* error = attempt([&] {
    LockRelationOid(known.relid, AccessShareLock);
    const LiveView* view = find_live_view(known.relid);
    if (view == nullptr) return;
    const uint64 state = known.state(layout_of_cluster());
    ShardedView sharded = describe(*view);
    add_fragments(sharded, *view, level);
    const Vector<NodeAnswer> answers = call_other_nodes(
        psprintf("SELECT livemv.keep_on_node(%s, %s, %s, %s, %s, %s, %s)",
                 literal(sharded.enrollment), literal(sharded.owner), literal(sharded.schema),
                 literal(sharded.name), literal(sharded.definition),
                 literal(array_text(sharded.readers)), literal(array_text(sharded.fragments))));
    const Vector<Oid> made_here = keep_on_node(sharded);
    if (filling == Filling::at_once) fill(answers, made_here);
    if (have_all_succeeded(answers, level)) set_counter(known.relid, Counter::shards_state, state);
  });
  set_counter(known.relid, Counter::shards_checked_at, GetCurrentTimestamp());
  if (error != nullptr)
    ereport(level, errmsg("livemv could not update the views on the shards: %s", error->message));
}

// A node that lacks the extension keeps nothing.
bool call_where_installed(const char* call, int level) {
  return have_all_succeeded(
      call_other_nodes(psprintf(
          "DO %s", literal(psprintf("BEGIN IF pg_catalog.to_regproc('livemv.drop_on_node') IS NOT "
                                    "NULL THEN PERFORM livemv.%s; END IF; END",
                                    call)))),
      level);
}

// Unlike tell_nodes, this needs no lock and no connection as the owner.
void share_everywhere(const Known& known, bool grants, int level) {
  call_where_installed(
      psprintf("share_on_node(" INT64_FORMAT ", %s, %s)", static_cast<int64>(known.id),
               literal(known.readers), grants ? "true" : "false"),
      level);
}

bool drop_everywhere(const Set<uint64>& ids, bool others, int level) {
  Vector<const char*> numbers;
  for (const uint64 id : ids) numbers.push_back(psprintf(INT64_FORMAT, static_cast<int64>(id)));
  drop_on_node(ids, others);
  return call_where_installed(
      psprintf("drop_on_node(%s, %s)", literal(array_text(numbers)), others ? "true" : "false"),
      level);
}

bool is_due(Oid relid, uint64 state) {
  return counted(relid, Counter::shards_state) != state ||
         (relid != whole_set &&
          GetCurrentTimestamp() -
                  static_cast<int64>(counted(relid, Counter::shards_checked_at).value_or(0)) >
              recheck_period);
}

// The background worker looks again once this transaction has ended, whichever way.
void mark_out_of_step(const Known& known) {
  lock_nodes(ShareLock, true);
  for (const Oid relid : {whole_set, known.relid}) set_counter(relid, Counter::shards_state, 0);
  wake_worker();
}

bool can_tell_nodes() {
  return is_citus_preloaded() && !creating_extension && find_extension() &&
         version_mismatch() == nullptr && is_coordinator();
}

}  // namespace

void keeping_nodes_in_step(FunctionRef<void()> command, Filling filling) {
  if (!is_citus_preloaded()) return command();
  const bool is_alone = filling != Filling::after_commit && !IsTransactionBlock() &&
                        !IsSubTransaction() && !TransactionIdIsValid(GetTopTransactionIdIfAny());
  std::optional<Map<uint64, Known>> before;
  const auto look = [&](FunctionRef<void()> work) {
    with_snapshot([&] { without_others_code(work); });
  };
  look([&] {
    if (can_tell_nodes()) before = sharded_views();
  });
  command();
  if (!before) return;
  CommandCounterIncrement();
  look([&] {
    const Map<uint64, Known> after = find_extension() ? sharded_views() : *before;
    Set<uint64> gone;
    for (const auto& [id, known] : *before) {
      // Where a table has gone, Citus is dropping whatever read it.
      if (after.contains(id) || !std::ranges::all_of(known.tables, is_citus_table)) continue;
      mark_out_of_step(known);
      gone.insert(id);
    }
    if (!gone.empty()) drop_everywhere(gone, false, WARNING);
    for (const auto& [id, known] : after) {
      const Known* earlier = before->contains(id) ? &before->at(id) : nullptr;
      if (earlier != nullptr && strcmp(earlier->readers, known.readers) != 0) {
        mark_out_of_step(known);
        share_everywhere(known, is_alone, WARNING);
      }
      if (earlier != nullptr && earlier->hash == known.hash) continue;
      mark_out_of_step(known);
      if (is_alone) tell_nodes(known, filling, WARNING);
    }
  });
}

bool bring_nodes_in_step() {
  if (!can_tell_nodes()) return false;
  if (!lock_nodes(ExclusiveLock, false)) return true;
  const char* layout = layout_of_cluster();
  const Map<uint64, Known> views = sharded_views();
  Set<uint64> ids;
  uint64 sum = 0;
  for (const auto& [id, known] : views) ids.insert(id), sum += id;
  const uint64 state = state_of(sum, layout);
  if (is_due(whole_set, state) && drop_everywhere(ids, true, DEBUG1))
    set_counter(whole_set, Counter::shards_state, state);
  for (const auto& [id, known] : views) {
    if (!is_due(known.relid, known.state(layout))) continue;
    share_everywhere(known, true, DEBUG1);
    tell_nodes(known, Filling::in_background, DEBUG1);
  }
  return !views.empty() || is_due(whole_set, state);
}

bool are_nodes_in_step(const LiveView& view) {
  const std::optional<uint64> told = counted(view.relid, Counter::shards_state);
  return view.is_copy || !told || RecoveryInProgress() ||
         told == Known(view).state(layout_of_cluster());
}

}  // namespace livemv
