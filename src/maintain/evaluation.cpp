// Deltas are pulled from above. The caller gives each stored stage its turn, in order. That stage
// asks for its inputs' changes, which come from one of three places:
//
//   a source          the pending changes, and any delta of a lagging view upstream
//   a stored stage    the delta that its own turn left
//   any other stage   linear_change of its queries, which asks for their inputs' changes in turn
//
// A change is streamed where it is read once, and netted into a Delta where a plan joins it.
//
// A stage may give up at any point, if going on would cost more than recomputing it. Its delta is
// then all its new rows less all its stored ones, so the stages after it notice no difference.
//
// For a reader with conditions, each input has a filter, and its delta holds exactly the changes to
// the rows that pass. Its other rows may be read in either state, since no wanted row depends on
// them.
#include "maintain/evaluation.hpp"

#include "analysis/definition/pool.hpp"
#include "catalog/progress.hpp"
#include "catalog/settings.hpp"
#include "exec/run_query.hpp"
#include "maintain/stages/stages.hpp"
#include "pg/catalogs.hpp"
#include "pg/planner.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// A change of fewer rows is never worth weighing against a recomputation.
constexpr uint64 small_change = 1000;
// Work that costs less than this is never worth weighing either.
constexpr Cost negligible_cost = 1000;

Clock clock_for(const PendingChanges* pending, bool ticks) {
  const TimestampTz now = GetCurrentTransactionStartTimestamp();
  const TimestampTz stored = pending != nullptr ? pending->last_refresh().clock() : now;
  return {stored, ticks ? now : stored};
}

}  // namespace

void StageKind::recompute(const StageRun& run) {
  run.evaluation.run_whole(run.id, run.delta.sink());
}

Evaluation::Evaluation(Prepared& prepared, const PendingChanges* pending, bool ticks)
    : prepared_(prepared),
      pending_(pending),
      clock_(clock_for(pending, ticks && program().definition->follows_clock)),
      inputs_(prepared.inputs.size()) {
  for (InputId id = program().source_count();
       clock_.before != clock_.after && id < program().input_count(); ++id) {
    with_own_clock([&] {
      inputs_[id].notices_tick =
          std::ranges::any_of(program().stage(id).queries, [&](const Query* query) {
            return tick_of(query) != nullptr && tick_of(query)->is_noticed();
          });
    });
  }
  for (const Source& source : program().definition->sources) {
    if (source.relkind != RELKIND_MATVIEW) continue;
    // Plans run under a flag that lets them scan unpopulated side relations. The executor would
    // therefore read an unpopulated source as empty, and not raise this error.
    HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(source.relid));
    const bool populated =
        HeapTupleIsValid(tuple) && form_of<FormData_pg_class>(tuple)->relispopulated;
    if (HeapTupleIsValid(tuple)) ReleaseSysCache(tuple);
    if (populated) continue;
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("materialized view \"%s\" has not been populated", get_rel_name(source.relid)),
            errhint("Use the REFRESH MATERIALIZED VIEW command."));
  }
}

Evaluation::~Evaluation() {
  prepared_.running_in = outer_run_;
  for (Delta* delta : deltas_) std::destroy_at(delta);
}

void Evaluation::narrow(const Vector<DeltaFilter>& filters) {
  Assert(filters.size() == inputs_.size());
  for (size_t i = 0; i < filters.size(); ++i) {
    if (!filters[i].is_empty()) inputs_[i].filter = &filters[i];
  }
}

const DeltaFilter& Evaluation::filter(InputId input) const {
  return inputs_[input].filter != nullptr ? *inputs_[input].filter : no_filter_;
}

void Evaluation::with_own_clock(FunctionRef<void()> work) const {
  prepared_.ticks.empty() ? work() : with_running_clock(clock_, work);
}

const Tick* Evaluation::tick_of(const Query* query) const {
  if (clock_.before == clock_.after) return nullptr;
  const auto found = prepared_.ticks.find(query);
  return found != prepared_.ticks.end() ? found->second : nullptr;
}

uint64 Evaluation::change_count(InputId input) const {
  const Input& state = inputs_[input];
  if (state.delta != nullptr) return state.delta->size();
  if (program().is_source(input)) {
    return pending_->count(input) + (state.inherited != nullptr ? state.inherited->size() : 0);
  }
  if (program().is_stored(input)) return 0;
  uint64 count = state.notices_tick ? 1 : 0;
  for (const InputId below : program().stage(input).inputs) count += change_count(below);
  return count;
}

bool Evaluation::is_reached(InputId stage) const {
  const Set<InputId>& inputs = program().stage(stage).inputs;
  return pending_ == nullptr || inputs_[stage].notices_tick ||
         std::any_of(inputs.begin(), inputs.end(),
                     [&](InputId id) { return change_count(id) > 0; });
}

bool Evaluation::is_unreferenced(const Query* query, int leaf) {
  const Vector<Reference>& references = prepared_.references;
  // The proof is about all the changes to the two tables, whatever a filter has left of them.
  const auto is_unchanged = [&](InputId child) {
    if (inputs_[child].filter == nullptr) return change_count(child) == 0;
    return program().is_source(child) && pending_->count(child) == 0;
  };
  const auto proof = std::ranges::find_if(references, [&](const Reference& reference) {
    return reference.query == query && reference.parent_leaf == leaf &&
           is_unchanged(reference.child);
  });
  if (proof == references.end() || clock_.before != clock_.after ||
      !pending_->keys_hold(prepared_.keys))
    return false;
  const InputId parent = proof->parent;
  Delta& changes = delta(parent);
  bool came = inputs_[parent].dropped_addition;
  bool went = inputs_[parent].dropped_removal;
  changes.scan([&](Row /*row*/, int64 weight) { (weight > 0 ? came : went) = true; });
  return came != went;
}

bool Evaluation::reads_source(InputId stage, std::optional<Oid> table) const {
  return std::ranges::any_of(program().stage(stage).inputs, [&](InputId input) {
    if (program().is_source(input)) return !table || table == program().source(input).relid;
    return !program().is_stored(input) && reads_source(input, table);
  });
}

Vector<LostRange> Evaluation::lost_ranges(InputId stage) const {
  Vector<LostRange> ranges;
  for (const LostRange& range : pending_->lost_ranges()) {
    if (reads_source(stage, range.table)) ranges.push_back(range);
  }
  return ranges;
}

Delta* Evaluation::new_delta(InputId input) {
  const InContext scope(context_);
  deltas_.push_back(create<Delta>(prepared_.inputs[input].columns, prepared_.inputs[input].image));
  return deltas_.back();
}

Delta* Evaluation::evaluate(InputId id, StoredRows& stored, bool may_recompute) {
  Delta* delta = nullptr;
  with_own_clock([&] { delta = take_turn(id, stored, may_recompute); });
  return delta;
}

Delta* Evaluation::take_turn(InputId id, StoredRows& stored, bool may_recompute) {
  const Stage& stage = program().stage(id);
  // A stored stage has one turn, and has it before any later stage has read it.
  Assert(program().is_stored(id));
  Assert(
      std::ranges::none_of(std::span(inputs_.data(), inputs_.size()).subspan(id), &Input::delta));
  const StageTraits& traits = stage.kind->traits;
  gave_up = pending_ == nullptr || (inputs_[id].notices_tick && !traits.follows_clock) ||
            (!traits.drops_lost_groups && !lost_ranges(id).empty());
  if (!gave_up && !(may_recompute && pending_->moves_members())) {
    uint64 changes = 0;
    for (const InputId input : stage.inputs) changes += change_count(input);
    gave_up = changes > small_change &&
              static_cast<double>(changes) * traits.least_cost_per_change > recomputation_cost(id);
  }

  Delta* delta = new_delta(id);
  if (!gave_up) stage.kind->change({*this, id, stage, stored, *delta});
  const bool recomputes = std::exchange(gave_up, false);
  if (recomputes) {
    if (!may_recompute && reads_source(id)) return nullptr;
    recomputed_ = true;
    delta = new_delta(id);
    stage.kind->recompute({*this, id, stage, stored, *delta});
    stored.scan(delta->sink());
  }
  delta->seal();
  if (horizon_ != nullptr && id == program().view()) delta = without_frozen_rows(delta, recomputes);
  return inputs_[id].delta = filtered(id, delta);
}

Delta* Evaluation::without_frozen_rows(Delta* whole, bool is_recomputed) {
  Delta* part = new_delta(program().view());
  if (is_recomputed) horizon_->start_recount();
  whole->scan([&](Row row, int64 weight) {
    if (!horizon_->is_frozen(row)) return part->add(row, weight);
    horizon_->leave_out(prepared_.inputs[program().view()].image.hash(row), weight);
  });
  part->seal();
  return part;
}

Delta* Evaluation::filtered(InputId input, Delta* whole) {
  if (inputs_[input].filter == nullptr) return whole;
  Delta* part = new_delta(input);
  whole->scan([&](Row row, int64 weight) {
    if (inputs_[input].filter->passes(row)) part->add(row, weight);
  });
  part->seal();
  return part;
}

Delta& Evaluation::difference(InputId id, Query* query, StoredRows& stored) {
  recomputed_ = true;
  Delta& delta = *new_delta(id);
  // Another extension's plan may need its executor hooks.
  Scratch scratch;
  for_each_result(plan_verbatim(query), [&](TupleTableSlot* row) {
    count_row();
    scratch.run([&] { delta.add(row_of(row), 1); });
  });
  stored.scan(delta.sink());
  delta.seal();
  return delta;
}

void Evaluation::inherit(InputId source, Delta& upstream) {
  const Vector<AttrNumber>& attnos = program().source(source).columns;
  const RowBuffer read(prepared_.inputs[source].columns->natts);
  Delta* changes = inputs_[source].inherited = new_delta(source);
  upstream.scan([&](Row row, int64 weight) {
    for (int i = 0; i < std::ssize(attnos); ++i) read.set(i, row, attnos[i] - 1);
    changes->add(read, weight);
  });
  changes->seal();
}

// A row that came and went may be one on which the definition's expressions fail, and netting
// removes it first. A bulk load is netted only after a failure, since that costs more than its
// fold.
void Evaluation::stream(InputId input, RowSink sink) {
  const uint64 count = change_count(input);
  const bool is_worth_netting = program().is_source(input) && count > 1 &&
                                (pending_->may_cancel() || inputs_[input].inherited != nullptr) &&
                                (count <= small_change || pending_->last_failure());
  if (inputs_[input].delta != nullptr || is_worth_netting) return delta(input).scan(sink);
  derive(input, sink);
}

void Evaluation::derive(InputId input, RowSink sink) {
  Input& state = inputs_[input];
  if (state.filter == nullptr) return derive_unfiltered(input, sink);
  derive_unfiltered(input, [&](Row row, int64 weight) {
    if (state.filter->passes(row)) return sink(row, weight);
    (weight > 0 ? state.dropped_addition : state.dropped_removal) = true;
  });
}

void Evaluation::derive_unfiltered(InputId input, RowSink sink) {
  check_stack_depth();
  const Input& state = inputs_[input];
  if (change_count(input) == 0) return;
  if (program().is_source(input)) {
    pending_->scan(input, prepared_.inputs[input].columns, sink);
    if (state.inherited != nullptr) state.inherited->scan(sink);
    return;
  }
  Assert(!program().is_stored(input));
  const Stage& stage = program().stage(input);
  for (const Query* branch : stage.queries) linear_change(*this, branch, sink);
  if (stage.padding != nullptr)
    linear_change(*this, stage.padding, [&](Row row, int64 weight) { sink(row, -weight); });
}

Delta& Evaluation::delta(InputId input) {
  if (inputs_[input].delta != nullptr) return *inputs_[input].delta;
  Delta* made = new_delta(input);
  derive(input, made->sink());
  made->seal();
  // A delta that was cut short is not kept, or another stage would take it for the whole.
  if (!gave_up) inputs_[input].delta = made;
  return *made;
}

QueryEnvironment* Evaluation::environment() {
  const InContext scope(context_);
  if (environment_ == nullptr) environment_ = create_queryEnv();
  return environment_;
}

// A plan is kept for a whole size class, so it is made for that class and not for this delta.
RangeTblEntry* NamedDelta::entry() const {
  return tuplestore_entry(name, rows->weighted_shape(), std::exp2(3 * size_class(rows->size())));
}

void Evaluation::offer(const char* name, TupleDesc columns, Tuplestorestate* rows) {
  const InContext scope(context_);
  register_tuplestore(environment(), name, columns, rows);
}

void Evaluation::read_through(InputId input, const Overlay& overlay) {
  const Oid relid = program().is_source(input) ? program().source(input).relid
                                               : prepared_.inputs[input].storage.relation;
  register_overlay(environment(), relid, overlay);
  overlaid_.insert(input);
  Vector<Set<InputId>>& sets = prepared_.overlay_sets;
  overlay_set_ = std::find(sets.begin(), sets.end(), overlaid_) - sets.begin() + 1;
  const InContext scope(prepared_.context);
  if (overlay_set_ > sets.size()) sets.push_back(overlaid_);
}

// The entry that reads an input as it is now. It is null if the source's own entry will do.
RangeTblEntry* Evaluation::current_entry(InputId input) const {
  if (program().is_source(input)) {
    if (program().source(input).is_pool())
      return subquery_entry(pool_query(program().source(input)));
    if (!overlaid_.contains(input)) return nullptr;
    return subquery_entry(overlay_query(program().source(input).relid));
  }
  if (!program().is_stored(input)) {
    RangeTblEntry* entry = subquery_entry(whole_query(input));
    entry->security_barrier = program().stage(input).is_barrier;
    return entry;
  }
  const Oid relid = prepared_.inputs[input].storage.relation;
  return overlaid_.contains(input) ? subquery_entry(overlay_query(relid))
                                   : relation_entry(relid, false);
}

Query* Evaluation::instantiate(const Query* query, Moment moment,
                               FunctionRef<RangeTblEntry*(int, InputId)> other) const {
  check_stack_depth();
  Query* result = prepared_.ticks.empty() ? copy(query) : cast<Query>(at_moment(query, moment));
  // Nothing refers to join aliases, and they may name columns that a replacement lacks.
  any_node(result, [](Node* node, int /*depth*/) {
    if (auto* entry = as<RangeTblEntry>(node)) entry->joinaliasvars = NIL;
    return false;
  });
  program().for_each_leaf(result, [&](RangeTblEntry* entry, InputId input) {
    RangeTblEntry* replacement = nullptr;
    for (int rtindex = 1; rtindex <= list_length(result->rtable); ++rtindex) {
      if (rte_at(result, rtindex) == entry) replacement = other(rtindex, input);
    }
    if (replacement == nullptr) replacement = current_entry(input);
    if (replacement != nullptr) *entry = *replacement;
  });
  return result;
}

Query* Evaluation::instantiate(const Query* query, Moment moment) const {
  return instantiate(query, moment, [](int, InputId) -> RangeTblEntry* { return nullptr; });
}

Query* Evaluation::whole_query(InputId stage) const {
  List* arms = NIL;
  for (const Query* query : program().stage(stage).queries)
    arms = lappend(arms, instantiate(query));
  return union_all(arms);
}

Query* Evaluation::standalone_query(InputId stage) const {
  Query* query = whole_query(stage);
  return prepared_.ticks.empty() ? query : cast<Query>(at_time(query, clock_.after));
}

KeptPlan Evaluation::plan(PlanKey key, FunctionRef<Query*()> build) {
  Assert(key.variant.back() == 0);
  key.variant.back() = overlay_set_;
  return prepared_.plans.get(key, build);
}

void Evaluation::run(KeptPlan plan, ParamListInfo parameters, FunctionRef<bool(Row)> visit,
                     std::span<const NamedDelta> deltas) {
  Assert(maintaining());
  const auto count_and_visit = [&](Row row) { return count_row(), visit(row); };
  const auto is_in_memory = [](const NamedDelta& delta) { return delta.rows->is_in_memory(); };
  if (plan.pipeline != nullptr && settings::shortcuts() && overlaid_.empty() &&
      std::ranges::all_of(deltas, is_in_memory)) {
    const auto named_rows = [&](const char* name, FunctionRef<void(Row)> each_row) {
      const auto named = std::ranges::find_if(
          deltas, [&](const NamedDelta& delta) { return strcmp(delta.name, name) == 0; });
      Assert(named != deltas.end());
      named->rows->scan_weighted(each_row);
    };
    return plan.pipeline->run(parameters, named_rows, count_and_visit);
  }
  for (const auto& [name, rows] : deltas) offer(name, rows->weighted_shape(), rows->tuplestore());
  run_plan(plan.statement, parameters, environment_, count_and_visit);
}

void Evaluation::run_whole(InputId stage, RowSink sink) {
  const KeptPlan whole = plan({&program().stage(stage)}, [&] { return whole_query(stage); });
  run(whole, nullptr, [&](Row row) { return sink(row, 1), true; });
}

// The query is planned afresh, since a kept plan knows the tables' sizes as they were.
Cost Evaluation::recomputation_cost(InputId stage) {
  std::optional<Cost>& cost = inputs_[stage].recomputation_cost;
  if (cost) return *cost;
  Scratch().run([&] {
    const Plan* whole = plan_query(whole_query(stage))->planTree;
    const Cost per_row = program().stage(stage).kind->traits.cost_per_recomputed_row;
    cost = whole->total_cost + per_row * whole->plan_rows;
  });
  return *cost;
}

bool Evaluation::is_too_dear(InputId stage, Cost cost) {
  return cost >= negligible_cost && cost > 2 * recomputation_cost(stage);
}

bool Evaluation::can_afford(InputId stage, Cost cost) {
  gave_up = gave_up || is_too_dear(stage, cost);
  return !gave_up;
}

}  // namespace livemv
