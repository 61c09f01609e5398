// The linear stage. Only the inputs' new states can be read, and each old one is new - delta. So
//
//   A'B' - AB  =  A'B' - (A' - dA)(B' - dB)  =  dA B' + A' dB - dA dB
//
// and in general there is a term for each set of changed leaves, added if the set is odd and
// subtracted if it is even. Each term is a plain join that starts from a delta.
#include "catalog/progress.hpp"
#include "catalog/settings.hpp"
#include "maintain/compile/compiler.hpp"
#include "maintain/compile/from_clause.hpp"
#include "maintain/compile/in_subqueries.hpp"
#include "maintain/evaluation.hpp"
#include "maintain/stages/stages.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// Up to this many changed leaves the terms are never weighed against a recomputation.
constexpr size_t few_leaves = 5;
constexpr size_t most_leaves = 10;
constexpr double cost_per_term = 100;

struct ChangedLeaf {
  int rtindex;
  InputId input;
};

const Projection* projection_of(Evaluation& evaluation, const Query* query) {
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

// The delta, with its columns where the leaf's Vars expect them, and its weight last.
Query* delta_as_leaf(Evaluation& evaluation, InputId input) {
  Query* query = make_select();
  add_from(query, evaluation.delta_entry(input));
  const int width = evaluation.prepared().inputs[input].columns->natts;
  for (int column = 0; column < width; ++column) {
    while (list_length(query->targetList) + 1 < evaluation.program().attno_of(input, column)) {
      add_output(query, makeBoolConst(false, true));
    }
    add_output(query, column_of(query, 1, static_cast<AttrNumber>(column + 1)));
  }
  add_output(query, column_of(query, 1, static_cast<AttrNumber>(width + 1)));
  return query;
}

// The query's outputs, and then the weight of each leaf that reads its delta.
Query* term_query(Evaluation& evaluation, const Query* query, const Vector<ChangedLeaf>& term) {
  Query* result = evaluation.instantiate(query, [&](int rtindex, InputId input) -> RangeTblEntry* {
    const bool is_changed = std::any_of(
        term.begin(), term.end(), [&](const ChangedLeaf& leaf) { return leaf.rtindex == rtindex; });
    return is_changed ? subquery_entry(delta_as_leaf(evaluation, input)) : nullptr;
  });
  for (const ChangedLeaf& leaf : term) {
    const int last = list_length(rte_at(result, leaf.rtindex)->subquery->targetList);
    add_output(result, column_of(result, leaf.rtindex, static_cast<AttrNumber>(last)));
  }
  return with_indexable_membership(result);
}

void run_term(Evaluation& evaluation, const Query* query, const Vector<ChangedLeaf>& term,
              RowSink sink) {
  PlanKey key{query};
  std::array<InputId, most_leaves> deltas{};
  for (size_t i = 0; i < term.size(); ++i) {
    key.variant[i] = term[i].rtindex << 8 | size_class(evaluation.delta(term[i].input).size());
    deltas[i] = term[i].input;
  }
  const KeptPlan plan = evaluation.plan(key, [&] { return term_query(evaluation, query, term); });
  const int width = list_length(query->targetList);
  const auto visit = [&](Row row) {
    int64 weight = term.size() % 2 == 1 ? 1 : -1;
    for (size_t i = 0; i < term.size(); ++i) {
      if (__builtin_mul_overflow(weight, DatumGetInt64(row.values[width + i]), &weight)) {
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE), errmsg("too many rows"));
      }
    }
    sink(row, weight);
    return !evaluation.gave_up;
  };
  evaluation.run(plan, nullptr, visit, std::span(deltas).first(term.size()));
}

bool terms_cost_too_much(Evaluation& evaluation, const Query* query, size_t leaves) {
  if (leaves <= few_leaves || leaves > most_leaves) return leaves > most_leaves;
  const KeptPlan whole =
      evaluation.plan({query, {UINT32_MAX}}, [&] { return evaluation.instantiate(query); });
  return std::exp2(leaves) * cost_per_term > whole.cost();
}

class LinearStage final : public StageKind {
 public:
  explicit LinearStage(const Vector<Query*>& branches)
      : StageKind({.id = KindId::linear, .needs_storage = false, .joins = branches}) {}

  void change(const StageRun& run) override {
    for (const Query* branch : run.stage.queries)
      linear_change(run.evaluation, branch, run.delta.sink());
  }

  DeltaFilter filter_for_queries(const Stage&, const DeltaFilter& wanted) const override {
    return wanted;
  }

  Explanation explain(const Program&, const Stage&, InputId) const override {
    return linear_explanation;
  }
};

}  // namespace

Stage linear_stage(const Program& program, const Vector<Query*>& branches) {
  Assert(!branches.empty());
  const std::optional<Columns> key =
      branches.size() == 1 ? unique_outputs(program, branches.front()) : std::nullopt;
  return {create<LinearStage>(branches), branches, output_columns(branches.front()),
          key.value_or(Columns()), key.has_value()};
}

void linear_change(Evaluation& evaluation, const Query* query, RowSink sink,
                   std::optional<int> probed) {
  const Program& program = evaluation.program();
  if (const Projection* projection = projection_of(evaluation, query)) {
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
    changed.push_back({rtindex, *input});
  }
  if (terms_cost_too_much(evaluation, query, changed.size())) evaluation.gave_up = true;
  if (evaluation.gave_up || (probed && required == 0)) return;

  for (uint32 set = 1; set < 1U << changed.size() && !evaluation.gave_up; ++set) {
    if ((set & required) != required) continue;
    Vector<ChangedLeaf> term;
    for (size_t i = 0; i < changed.size(); ++i) {
      if ((set >> i & 1) != 0) term.push_back(changed[i]);
    }
    run_term(evaluation, query, term, sink);
  }
}

}  // namespace livemv
