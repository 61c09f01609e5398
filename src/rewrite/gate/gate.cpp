// The gate takes two decisions.
//
// 1. Each view that the statement names gets a route. The stored rows, if they are fresh or the
//    owner accepts them as they are; else an error, the stored rows compensated, or the definition.
// 2. Among the alternatives whose conditions hold, and whose views are fresh, excused or can be
//    compensated, the cheapest runs. With none, the statement runs as written.
//
// Say `daily` is deferred, and three orders are in its log. "SELECT sum(total) FROM orders" carries
// one alternative, "SELECT sum(revenue) FROM daily". The gate locks daily, finds it pending,
// computes the overlay of those three rows, and runs the alternative with daily read through it.
//
// An overlay is computed before the executor starts, and only for the rows that pass the reader's
// conditions. Its budget is the cost of the route that the statement would otherwise take. If it
// overruns that, the statement takes that route after all.
#include "rewrite/gate/gate.hpp"

#include "analysis/form/safety.hpp"
#include "capture/freshness.hpp"
#include "capture/own_changes.hpp"
#include "catalog/candidates.hpp"
#include "catalog/settings.hpp"
#include "catalog/statistics.hpp"
#include "maintain/private_errors.hpp"
#include "pg/code_guard.hpp"
#include "pg/errors.hpp"
#include "pg/locks.hpp"
#include "pg/rights.hpp"
#include "rewrite/gate/conditions.hpp"
#include "rewrite/gate/definition_read.hpp"
#include "rewrite/gate/frozen_rows.hpp"
#include "rewrite/gate/reader_conditions.hpp"
#include "rewrite/gate/table_copy.hpp"
#include "rewrite/gate/variants.hpp"
#include "rewrite/plan/alternatives.hpp"
#include "rewrite/plan/statement.hpp"

namespace livemv {
namespace {

// An overlay that costs less than this is computed in less time than it takes to plan the
// definition.
constexpr Cost cheap_overlay = 200;

constexpr const char* sources_are_cheaper = "%s, and the sources are cheaper than compensating";

bool is_forced() { return settings::rewrite() == settings::Rewrite::force; }

Cost cost_since(TimestampTz start) {
  return static_cast<double>(GetCurrentTimestamp() - start) / microseconds_per_cost;
}

bool has_overrun(Cost spent, Cost budget) {
  return spent >= budget + static_cast<double>(settings::allowance()) / microseconds_per_cost;
}

bool is_excused(const LiveView& view, const Freshness& state) {
  return view.options.max_staleness && state.since && !state.own_changes &&
         GetCurrentTimestamp() - *state.since <= *view.options.max_staleness;
}

// Returns a read of the stored rows, if they will do for any reader.
std::optional<Read> stored_read(const LiveView& view, const Freshness& state) {
  if (state.standing == Standing::fresh) return Read{view.relid, Route::stored, "fresh", true};
  if (is_excused(view, state)) return Read{view.relid, Route::stored, "within max_staleness"};
  return std::nullopt;
}

// An alternative whose locks are held and whose conditions hold, bar computing its overlays.
struct Option {
  const Alternative* alternative;
  Vector<Read> reads;
  Cost cost;
};

class Gate {
 public:
  Gate(GateDecision& decision, Routes& routes, int flags)
      : decision_(decision), query_(*decision.query), routes_(&routes), flags_(flags) {}

  void pass() {
    AcceptInvalidationMessages();
    for (const Oid view : each<Oid>(routes_->named)) {
      route_named(view);
      if (!only_explaining()) count(view, Counter::reads);
    }
    if (needs_replan()) replan();
    const Alternative* alternative = choose_alternative();

    PlannedStmt* plan =
        plan_for(*routes_, alternative, decision_, (flags_ & EXEC_FLAG_BACKWARD) != 0);
    if (plan == decision_.written) return;
    check_rights();
    query_.plannedstmt = plan;
    query_.queryEnv = environment_for(plan, decision_);
  }

 private:
  bool only_explaining() const { return (flags_ & EXEC_FLAG_EXPLAIN_ONLY) != 0; }

  // This check comes before anything is computed, or any error is raised, on the reader's behalf.
  void check_rights() {
    if (!std::exchange(rights_checked_, true)) check_plan_rights(decision_.written);
  }

  // Gives the read its overlay, or returns false. `statement` is the one that will read it.
  bool add_overlay(Read& read, const Query* statement, OverlayRequest request) {
    const LiveView* view = find_live_view(read.view);
    if (view == nullptr || IsInParallelMode()) return false;
    check_rights();
    if (is_forced()) request.budget.reset();
    const std::optional<Overlay> overlay = compensate(*view, query_.snapshot, request);
    if (!overlay) return false;
    decision_.stores.insert(decision_.stores.end(), {overlay->hidden, overlay->added});
    read.overlay = *overlay;
    // Stored rows that fail the conditions may be gone, and must not meet the reader's other code.
    read.skips_overlay = overlay->is_empty() && !needs_stored_rows(statement, read.view) &&
                         (request.conditions == NIL || !may_react_to_rows(statement));
    return true;
  }

  void route_named(Oid relid) {
    check_stack_depth();
    const LiveView* view = find_live_view(relid);
    // An unpopulated view raises core's own error.
    if (view == nullptr || decision_.find(relid) != nullptr) return;
    if (!view->populated && !view->is_table()) return;
    const Read read = read_by_name(*view);
    decision_.reads.push_back(read);
    if (read.route != Route::inlined) return;
    for (const Oid upstream : find_live_view(relid)->upstream) route_named(upstream);
  }

  Read read_by_name(const LiveView& view) {
    const OnStale on_stale = on_stale_for_reader(view);
    // If this transaction refreshed the view under a newer snapshot, its stored rows would show a
    // mixture of two states, so they are not served.
    if (on_stale == OnStale::serve && !debt_to(view).refreshed_ahead)
      return {view.relid, Route::stored, "on_stale is serve"};
    // A logical subscriber copies the stored rows, because it is sent every later change to them.
    if (view.is_table() && MyBackendType == B_WAL_SENDER)
      return {view.relid, Route::stored, "it is being copied"};
    if (is_being_computed(view.relid)) return {view.relid, Route::stored, "it is being computed"};
    if (IsParallelWorker() && TransactionIdIsValid(GetTopTransactionIdIfAny())) {
      return read_definition(view, "the leader may have changes that are not folded");
    }
    const Freshness state = freshness(view, query_.snapshot);
    if (const std::optional<Read> stored = stored_read(view, state)) {
      if (!must_read_sources() || view.options.max_staleness) return *stored;
      if (!needs_stored_rows(routes_->statement, view.relid))
        return read_definition(view, "the transaction is SERIALIZABLE");
      check_rights();
      if (!only_explaining())
        compute_definition(view, query_.snapshot, conditions_on(view), nullptr);
      return *stored;
    }

    check_rights();
    if (on_stale == OnStale::error && !state.only_by_clock) {
      if (only_explaining()) return {view.relid, Route::refused, state.reason};
      ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
              errmsg("live view \"%s\" is stale", get_rel_name(view.relid)),
              errdetail("Its on_stale is \"error\", and %s.", state.reason),
              errhint("Refresh the view, or set livemv.on_stale to \"compute\" or \"serve\"."));
    }
    if (state.standing == Standing::pending && !must_read_sources()) {
      return read_pending(view, state.reason);
    }
    return read_definition(view, state.reason);
  }

  // A statement that wants a few of the view's rows may get them sooner from the sources' indexes.
  Read read_pending(const LiveView& view, const char* reason) {
    Read read{view.relid, Route::compensated, reason};
    const List* conditions = read.conditions = conditions_on(view);
    Cost overlay = compensation_cost(view, {conditions});
    if (overlay < cheap_overlay) {
      const TimestampTz start = GetCurrentTimestamp();
      if (add_overlay(read, routes_->statement, {conditions, cheap_overlay})) return read;
      overlay = cost_since(start);
      // If it did not run out of time, more time will not help.
      if (is_forced() || !has_overrun(overlay, cheap_overlay)) return read_definition(view, reason);
    }
    const std::optional<Cost> definition = definition_cost(view, conditions);
    if (definition && *definition < overlay)
      return read_definition(view, psprintf(sources_are_cheaper, reason));
    if (add_overlay(read, routes_->statement, {conditions, definition})) return read;
    return read_definition(view, reason);
  }

  // What read_definition would add to the cost of the statement, if that can be planned now.
  std::optional<Cost> definition_cost(const LiveView& view, const List* conditions) {
    if (IsInParallelMode()) return std::nullopt;
    std::optional<Cost> cost;
    const auto weigh = [&] {
      const LiveView* locked = lock_definition(view);
      if (locked == nullptr) return;
      cost = can_inline(*locked)
                 ? plan_for(*routes_, nullptr, decision_, false)->planTree->total_cost -
                       decision_.written->planTree->total_cost
                 : cost_of_computing(*locked, query_.snapshot, conditions);
    };
    // The trial waits for no lock, keeps none, and fails nobody.
    decision_.reads.push_back({view.relid, Route::inlined, nullptr});
    attempt([&] { releasing_locks([&] { without_waiting(weigh); }); });
    decision_.reads.pop_back();
    // Its plan reads the stored rows of a view upstream, which may lag too.
    for (const Oid relid : view.upstream) {
      const LiveView* upstream = find_live_view(relid);
      if (cost && upstream != nullptr) *cost += compensation_cost(*upstream);
    }
    return cost;
  }

  // All of a view's entries get the same rows, those in another view's definition too.
  List* conditions_on(const LiveView& view) const {
    for (const Oid other : each<Oid>(routes_->named)) {
      const LiveView* named = other != view.relid ? find_live_view(other) : nullptr;
      if (named != nullptr && !named->upstream.empty()) return NIL;
    }
    return conditions_in(routes_->statement, view.relid);
  }

  List* conditions_in(const Query* statement, Oid view) const {
    List* conditions = NIL;
    for (Node* condition :
         each<Node>(harmless_conditions_on(bind_parameters(statement, query_.params), view))) {
      if (!any_node(condition, [](Node* node, int) { return IsA(node, Param); }))
        conditions = lappend(conditions, condition);
    }
    return conditions;
  }

  // Waiting for the sources may let DDL through, so the analysis is taken once they are locked.
  // Partitions are left to the planner, which locks only those that it cannot prune.
  static const LiveView* lock_definition(const LiveView& known) {
    const LiveView* view = &known;
    for (bool is_locked = false; !is_locked;) {
      const Definition& locked = *view->definition;
      for (const Oid relid : locked.relations) {
        if (!get_rel_relispartition(relid)) lock_relation(relid, AccessShareLock);
      }
      for (const Source& source : locked.sources) lock_relation(source.relid, AccessShareLock);
      view = find_live_view(known.relid);
      is_locked = view == nullptr || view->definition->relations == locked.relations;
    }
    return view;
  }

  Read read_definition(const LiveView& known, const char* reason) {
    check_rights();
    const LiveView* view = lock_definition(known);
    if (view == nullptr) return {known.relid, Route::stored, "no longer live"};
    if (can_inline(*view)) return {view->relid, Route::inlined, reason};

    Read read{view->relid, Route::computed, reason};
    read.rows = begin_reader_store();
    decision_.stores.push_back(read.rows);
    if (only_explaining()) return read;
    Assert(rights_checked_);
    compute_definition(*view, query_.snapshot, conditions_on(*view), read.rows);
    return read;
  }

  const char* why_waiting(Oid relid) const {
    const LiveView* view = find_live_view(relid);
    if (view == nullptr) return nullptr;
    if (const char* reason = why_settings_differ(*view, list_of(routes_->statement))) return reason;
    const List* locks = locks_for(relid);
    if (!try_lock(locks)) return locked_reason;
    unlock(locks);
    return nullptr;
  }

  bool needs_replan() const {
    if (routes_->alternatives == NIL && routes_->waiting == NIL) return false;
    if (why_not_matching() != nullptr) return false;
    for (const Oid view : each<Oid>(routes_->waiting)) {
      if (why_waiting(view) == nullptr) return true;
    }
    return !unchanged_since(routes_->stamp, routes_->watched);
  }

  // Plans the alternatives again, for this execution only. If the same plan needs that twice, the
  // plan cache has missed the change, and is reset.
  void replan() {
    if (++routes_->replans == 2) ResetPlanCache();
    const PlanRequest request{query_.sourceText, routes_->cursor_options,
                              routes_->bound ? query_.params : nullptr};
    const Routes* old = routes_;
    routes_ = make_routes(old->statement, decision_.written, old->cursor_options, old->bound);
    routes_->planning_steps = old->planning_steps;
    decision_.owns_plan = true;
    PushActiveSnapshot(query_.snapshot);
    with_callers_code([&] { add_alternatives(*routes_, decision_.written, request); });
    PopActiveSnapshot();
  }

  void pass_over(Oid view, const char* reason) {
    if (std::ranges::count(decision_.passed_over, view, &Read::view) == 0) {
      decision_.passed_over.push_back({view, Route::passed_over, reason});
    }
  }

  void pass_over(const Alternative& alternative, const char* reason) {
    for (const Oid view : each<Oid>(alternative.views)) pass_over(view, reason);
  }

  // Adds the view's read to the option, or returns why it cannot be read.
  const char* add_read(Option& option, Oid relid) const {
    const LiveView* view = find_live_view(relid);
    if (view == nullptr || !unchanged_since(routes_->stamp, routes_->watched)) {
      return "the view has just changed";
    }
    if (const char* reason =
            why_settings_differ(*view, list_of(routes_->statement, option.alternative->query)))
      return reason;
    if ((routes_->cursor_options & CURSOR_OPT_FAST_PLAN) != 0 &&
        adds_read_of_setting(*view, routes_->statement, option.alternative->query))
      return "a setting to which the view is pinned may change while the cursor is open";
    if (const char* reason = why_not_callable(*view)) return reason;
    // All of a view's entries take one route, and a read by name may accept what this one cannot.
    if (const Read* named = decision_.find(relid); named != nullptr && !named->fresh) {
      return "the statement also reads it by name, and it may be stale";
    }
    if (may_read_frozen_rows(option.alternative->query, *view, query_.params))
      return "the query may reach its frozen rows";
    const Freshness state = freshness(*view, query_.snapshot);
    if (option.alternative->key_checked != NIL && !state.keys_hold) {
      return "a write may have bypassed a foreign key on which the match relies";
    }
    const bool must_be_exact =
        view->options.max_staleness && is_under_policy(*option.alternative, routes_->statement);
    if (must_be_exact && view->definition->unstable != nullptr) {
      return "the result can change with no write, and a row-level policy applies";
    }
    const std::optional<Read> stored = stored_read(*view, state);
    if (stored && (stored->fresh || !must_be_exact)) {
      option.reads.push_back(*stored);
      return nullptr;
    }
    if (state.standing != Standing::pending) return state.reason;
    Read& read = option.reads.emplace_back(Read{relid, Route::compensated, state.reason});
    read.conditions = conditions_in(option.alternative->query, relid);
    if (is_forced()) return nullptr;
    option.cost += compensation_cost(*view, {read.conditions, {}, true});
    return option.cost < routes_->written_cost ? nullptr
                                               : psprintf(sources_are_cheaper, state.reason);
  }

  std::optional<Option> open(const Alternative& alternative) {
    const char* reason = why_not_now(alternative, &query_);
    if (reason == nullptr && !(try_lock_targets(alternative) && try_lock(alternative.locks)))
      reason = locked_reason;
    if (reason != nullptr) {
      pass_over(alternative, reason);
      return std::nullopt;
    }
    Option option{&alternative, {}, alternative.cost};
    for (const Oid view : each<Oid>(alternative.views)) {
      if (const char* objection = add_read(option, view)) {
        pass_over(view, objection);
        unlock(alternative.locks);
        return std::nullopt;
      }
    }
    return option;
  }

  // All the overlays that the statement tries, from `start` on, share one budget.
  bool compute_overlays(Option& option, TimestampTz start) {
    const Query* statement = option.alternative->query;
    const auto is_late = [&] {
      return !is_forced() && has_overrun(cost_since(start), routes_->written_cost);
    };
    for (Read& read : option.reads) {
      if (read.route != Route::compensated) continue;
      const OverlayRequest request{read.conditions, routes_->written_cost - cost_since(start),
                                   true};
      if (!is_late() && add_overlay(read, statement, request)) continue;
      pass_over(read.view, psprintf(is_late() ? "%s, and compensating overran its budget"
                                              : "%s, and cannot be compensated",
                                    read.reason));
      return false;
    }
    return true;
  }

  void take(const Option& option) {
    for (Read read : option.reads) {
      Assert(holds_lock(read.view, AccessShareLock));
      Assert(read.route == Route::stored || read.overlay.added != nullptr);
      read.substituted = true;
      if (decision_.find(read.view) == nullptr) decision_.reads.push_back(read);
      if (!only_explaining()) count(read.view, Counter::rewrites);
      const auto earlier = std::ranges::find(decision_.passed_over, read.view, &Read::view);
      if (earlier != decision_.passed_over.end()) decision_.passed_over.erase(earlier);
    }
  }

  const Alternative* choose_alternative() {
    for (const Oid view : each<Oid>(routes_->waiting)) {
      if (const char* reason = why_waiting(view)) pass_over(view, reason);
    }
    Vector<Option> options;
    Cost best = std::numeric_limits<Cost>::infinity();
    for (const Alternative* alternative : each<Alternative>(routes_->alternatives)) {
      if (alternative->cost >= best) break;
      if (std::optional<Option> option = open(*alternative)) {
        best = std::min(best, option->cost);
        options.push_back(std::move(*option));
      }
    }
    std::ranges::sort(options, {}, &Option::cost);

    const Alternative* chosen = nullptr;
    const TimestampTz start = options.empty() ? 0 : GetCurrentTimestamp();
    for (Option& option : options) {
      if (chosen == nullptr && compute_overlays(option, start)) {
        chosen = option.alternative;
        take(option);
      } else {
        unlock(option.alternative->locks);
      }
    }
    return chosen;
  }

  GateDecision& decision_;
  QueryDesc& query_;
  Routes* routes_;
  int flags_;
  bool rights_checked_ = false;
};

}  // namespace

GateDecision* pass_gate(QueryDesc* query, int flags) {
  Routes* routes = routes_of(query->plannedstmt);
  if (routes == nullptr || query->snapshot == nullptr) return nullptr;
  if (routes->alternatives != NIL) query->plannedstmt->planTree->total_cost = routes->written_total;

  const InContext in_decision(create_context(CurrentMemoryContext, "livemv decision"));
  auto* decision = create<GateDecision>();
  decision->query = query;
  decision->written = query->plannedstmt;
  decision->callers_environment = query->queryEnv;
  without_others_code([&] { Gate(*decision, *routes, flags).pass(); });
  return decision;
}

void start_through_gate(QueryDesc* query, int flags, ExecutorStart_hook_type start) {
  GateDecision* decision = pass_gate(query, flags);
  start(query, flags);
  if (decision != nullptr) accompany(decision);
}

}  // namespace livemv
