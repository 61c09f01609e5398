// The linear stage. Only the inputs' new states can be read, and each old one is new - delta. So
//
//   A'B' - AB  =  A'B' - (A' - dA)(B' - dB)  =  dA B' + A' dB - dA dB
//
// and in general there is a term for each set of changed leaves, added if the set is odd and
// subtracted if it is even. Each term is a plain join that starts from a delta. Where more
// than a few leaves have changed, wide_join.cpp takes them one at a time instead.
//
// The right side of a LEFT JOIN is an optional stage, whose delta has a padded row for each key
// that gains its first match or loses its last. So a term joins that delta as it does any other.
//
// The terms read the clock as it was, and tick.cpp adds what its moving changes.
#include "catalog/progress.hpp"
#include "catalog/settings.hpp"
#include "maintain/compile/compiler.hpp"
#include "maintain/compile/from_clause.hpp"
#include "maintain/compile/in_subqueries.hpp"
#include "maintain/evaluation.hpp"
#include "maintain/stages/stages.hpp"
#include "maintain/stages/terms.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// Up to this many changed leaves, there are no more terms than a wide join would have.
constexpr size_t few_leaves = 3;
// A probe's terms must not be netted, so it has no other way.
constexpr size_t most_leaves = 10;

Projection* projection_of(Evaluation& evaluation, const Query* query) {
  if (!settings::shortcuts()) return nullptr;
  Prepared& prepared = evaluation.prepared();
  const auto found = prepared.projections.find(query);
  if (found != prepared.projections.end()) return found->second;
  const InContext scope(prepared.context);
  const std::optional<InputId> input =
      query->rtable != NIL ? prepared.program.input_of(rte_at(query, 1)) : std::nullopt;
  Projection* projection =
      input ? Projection::compile(prepared.program, query, prepared.inputs[*input].columns)
            : nullptr;
  return prepared.projections[query] = projection;
}

void run_term(Evaluation& evaluation, const Query* query, Moment moment,
              std::span<const ChangedLeaf> term, RowSink sink) {
  PlanKey key{query};
  std::array<NamedDelta, most_leaves> deltas{};
  for (size_t i = 0; i < term.size(); ++i) {
    key.variant[i] = term[i].rtindex << 8 | size_class(term[i].delta.rows->size());
    deltas[i] = term[i].delta;
  }
  key.variant[most_leaves] = static_cast<uint32>(moment);
  const KeptPlan plan = evaluation.plan(key, [&] {
    Query* joined = with_deltas(evaluation, query, moment, term);
    for (const ChangedLeaf& leaf : term) add_output(joined, weight_of(joined, leaf.rtindex));
    return with_indexable_membership(joined);
  });
  run_weighted(evaluation, plan, std::span(deltas).first(term.size()),
               list_length(query->targetList), sink);
}

bool needs_steps(Evaluation& evaluation, const Query* query, const Vector<ChangedLeaf>& changed) {
  const auto is_optional = [&](const ChangedLeaf& leaf) {
    return evaluation.program().is_optional(rte_at(query, leaf.rtindex));
  };
  return changed.size() > few_leaves ||
         (changed.size() > 1 && std::ranges::any_of(changed, is_optional) &&
          may_fail_on_padded_rows(evaluation, query));
}

class LinearStage final : public StageKind {
 public:
  LinearStage(const Vector<Query*>& branches, bool is_stored)
      : StageKind({.id = KindId::linear,
                   .needs_storage = is_stored,
                   .joins = branches,
                   .follows_clock = true}) {}

  void change(const StageRun& run) override {
    for (const Query* branch : run.stage.queries)
      linear_change(run.evaluation, branch, run.delta.sink());
  }

  DeltaFilter filter_for_queries(const Stage&, const DeltaFilter& wanted) const override {
    return wanted;
  }

  Explanation explain(const Program&, const Stage&, InputId) const override {
    return linear_explanation();
  }
};

}  // namespace

Stage linear_stage(const Program& program, const Vector<Query*>& branches, bool is_stored) {
  Assert(!branches.empty());
  const std::optional<Columns> key =
      branches.size() == 1 ? unique_outputs(program, branches.front()) : std::nullopt;
  return {create<LinearStage>(branches, is_stored), branches, output_columns(branches.front()),
          key.value_or(Columns()), key.has_value()};
}

void linear_term(Evaluation& evaluation, const Query* query, int leaf, Delta& rows, RowSink sink) {
  const InputId input = *evaluation.program().input_of(rte_at(query, leaf));
  const std::array term{ChangedLeaf{leaf, {evaluation.prepared().inputs[input].delta_name, &rows}}};
  run_term(evaluation, query, Moment::after, term, sink);
}

void linear_change(Evaluation& evaluation, const Query* query, RowSink sink,
                   std::optional<int> probed) {
  const Program& program = evaluation.program();
  if (const Tick* tick = evaluation.tick_of(query)) tick->change(evaluation, sink);
  if (Projection* projection = projection_of(evaluation, query)) {
    projection->start();
    evaluation.stream(*program.input_of(rte_at(query, 1)), [&](Row row, int64 weight) {
      count_row();
      if (!evaluation.gave_up) projection->apply(row, weight, sink);
    });
    return;
  }

  Vector<ChangedLeaf> changed;
  uint32 required = 0;
  for (int rtindex = 1; rtindex <= list_length(query->rtable); ++rtindex) {
    const std::optional<InputId> input = program.input_of(rte_at(query, rtindex));
    if (!input || evaluation.change_count(*input) == 0 || evaluation.delta(*input).size() == 0 ||
        evaluation.is_unreferenced(query, rtindex))
      continue;
    if (rtindex == probed && changed.size() < most_leaves) required = 1U << changed.size();
    changed.push_back({rtindex, evaluation.named_delta(*input)});
  }
  if (!probed && !evaluation.gave_up && needs_steps(evaluation, query, changed))
    return wide_join_change(evaluation, query, changed, sink);
  if (changed.size() > most_leaves) evaluation.gave_up = true;
  if (evaluation.gave_up || (probed && required == 0)) return;

  for (uint32 set = 1; set < 1U << changed.size() && !evaluation.gave_up; ++set) {
    if ((set & required) != required) continue;
    Vector<ChangedLeaf> term;
    for (size_t i = 0; i < changed.size(); ++i) {
      if ((set >> i & 1) != 0) term.push_back(changed[i]);
    }
    run_term(evaluation, query, Moment::before, {term.data(), term.size()}, sink);
  }
}

}  // namespace livemv
