// The keyed stage: probes give the affected keys, and each one's slice is recomputed and compared
// with the stored slice.
//
//   SELECT shop, array_agg(total ORDER BY id) FROM orders GROUP BY shop                key: shop
//
// Shop 7 gets an order. The probe of `orders` gives the key 7, whose stored slice is (7, {20}) and
// whose query now gives (7, {20, 50}). The delta is -(7, {20}) +(7, {20, 50}).
#include "maintain/compile/compiler.hpp"
#include "maintain/compile/from_clause.hpp"
#include "maintain/compile/probes.hpp"
#include "maintain/stages/slices.hpp"
#include "maintain/stages/stages.hpp"

namespace livemv {
namespace {

struct Keyed {
  Vector<Probe> probes;
  Set<InputId> linear_in;  // a change to these alone needs no slice
  const char* reason;
  bool merges_equal_keys = false;  // into one row, and so into one spelling
};

// The stage's key columns by themselves, as probes give them.
struct SliceKey {
  explicit SliceKey(const Stage& stage)
      : columns(columns_of_key(stage)),
        key(columns, first_columns(columns->natts), ColumnKey::By::equality) {}

  static TupleDesc columns_of_key(const Stage& stage) {
    TupleDesc columns = CreateTemplateTupleDesc(static_cast<int>(stage.key.size()));
    for (int attno = 1; attno <= columns->natts; ++attno) {
      TupleDescCopyEntry(columns, attno, stage.columns,
                         static_cast<AttrNumber>(stage.key[attno - 1] + 1));
    }
    return columns;
  }

  TupleDesc columns;
  RowKey key;
};

bool needs_recomputing(const StageRun& run) {
  return std::ranges::any_of(run.stage.inputs,
                             [&](InputId input) {
                               return run.evaluation.change_count(input) > 0 &&
                                      run.evaluation.delta(input).size() > 0;
                             }) ||
         run.evaluation.gave_up;
}

// Whether a key was spelled in two ways by the rows that came and by the slice that they joined.
struct Spellings {
  void compare(const SliceKey& sliced, Row left, Row right) {
    for (int i = 0; i < sliced.columns->natts && !differing; ++i) {
      if (sliced.key.column(i).can_collide() && !same_image(sliced.columns, i, left, right))
        differing = i;
    }
  }

  std::optional<int> differing;
  bool lost_a_row = false;
};

void recompute_slices(const StageRun& run, const Keyed& how, const SliceKey& sliced,
                      const SliceQuery& slices) {
  const Stage& stage = run.stage;
  Grouper keys(sliced.columns, sliced.key);
  SliceBudget budget(run);
  std::optional<Row> last_key;
  const auto absorb = [&](Grouper::Group& group, Row row, int64 weight) {
    last_key = group.key;
    if (!how.merges_equal_keys) return;
    const InContext scope(keys.context());
    if (group.state == nullptr) group.state = create<Spellings>();
    auto* spellings = static_cast<Spellings*>(group.state);
    spellings->lost_a_row |= weight < 0;
    spellings->compare(sliced, group.key, row);
  };
  const DeltaFilter wanted = run.evaluation.filter(run.id).on_key_alone(stage);
  const auto add_key = [&](Row key, int64 weight) {
    if (wanted.passes(key)) keys.add(key, weight, absorb);
  };
  for (const Probe& probe : how.probes) {
    linear_change(run.evaluation, probe.query, add_key, probe.leaf);
    if (!budget.admits(slices, keys.size(), last_key)) return;
  }

  uint64 count = 0;
  const RowBuffer keyed_row(stage.columns->natts);
  const RowBuffer stored_key(sliced.columns->natts);
  keys.finish(absorb, [&](const Grouper::Group& group) {
    if (!budget.admits(slices, ++count, group.key)) return;
    auto* spellings = static_cast<Spellings*>(group.state);
    for (int i = 0; i < sliced.columns->natts; ++i) keyed_row.set(stage.key[i], group.key, i);
    run.stored.scan_slice(keyed_row, [&](Row row, int64 weight) {
      run.delta.add(row, weight);
      if (spellings == nullptr) return;
      for (int i = 0; i < sliced.columns->natts; ++i) stored_key.set(i, row, stage.key[i]);
      spellings->compare(sliced, group.key, stored_key);
    });
    slices.run(run, group.key, [&](Row row) { return run.delta.add(row, 1), true; });
    if (spellings != nullptr && spellings->differing && !spellings->lost_a_row) {
      run.evaluation.note_collision(sliced.columns, *spellings->differing);
    }
  });
}

StageTraits keyed_traits(const Stage& stage, const Keyed& how) {
  StageTraits traits{.id = KindId::keyed,
                     .runs_slices = !stage.key.empty(),
                     .key_is_exact = how.merges_equal_keys && stage.key_is_unique};
  for (const TargetEntry* output : each<TargetEntry>(stage.queries.front()->targetList)) {
    if (const Var* var = as<Var>(output->expr))
      traits.layout.push_back({var->varno, var->varattno});
  }
  for (const Probe& probe : how.probes) {
    Assert(list_length(probe.query->targetList) >= std::ssize(stage.key));
    traits.joins.push_back(probe.query);
  }
  if (traits.runs_slices) traits.cost_per_change = 5;  // it starts an executor or two
  return traits;
}

class KeyedStage final : public StageKind {
 public:
  KeyedStage(const Program& program, const Stage& stage, const Keyed& how)
      : StageKind(keyed_traits(stage, how)),
        how_(how),
        slices_(program, stage.queries.front(), stage.key) {}

  void change(const StageRun& run) override {
    const bool is_linear = std::ranges::all_of(run.stage.inputs, [&](InputId input) {
      return how_.linear_in.contains(input) || run.evaluation.change_count(input) == 0;
    });
    if (is_linear) {
      linear_change(run.evaluation, run.stage.queries.front(), run.delta.sink());
    } else if (run.stage.key.empty()) {
      run.evaluation.gave_up = needs_recomputing(run);
    } else {
      recompute_slices(run, how_, slice_key(run), slices_);
    }
  }

  DeltaFilter filter_for_queries(const Stage& stage, const DeltaFilter& wanted) const override {
    return !stage.key.empty() && is_plain(stage.queries.front()) ? wanted : wanted.on_key(stage);
  }

  Explanation explain(const Program& program, const Stage& stage, InputId input) const override {
    if (how_.linear_in.contains(input)) return linear_explanation();
    if (stage.key.empty()) return {Explanation::floor, how_.reason};
    for (const Probe& probe : how_.probes) {
      if (!probe.is_selective && program.input_of(rte_at(probe.query, probe.leaf)) == input) {
        return {Explanation::floor, "no condition ties its rows to the rows that they affect"};
      }
    }
    return {Explanation::keyed, how_.reason, &how_.probes};
  }

 private:
  const SliceKey& slice_key(const StageRun& run) {
    const InContext scope(run.evaluation.prepared().context);
    return slice_key_ ? *slice_key_ : slice_key_.emplace(run.stage);
  }

  Keyed how_;
  SliceQuery slices_;
  std::optional<SliceKey> slice_key_;
};

}  // namespace

Stage keyed_stage(const Program& program, Query* query, List* key, bool key_is_unique,
                  const char* reason) {
  Stage stage{.queries = {query}};
  Keyed how{.reason = reason};
  stage.key_is_unique = key_is_unique && list_length(key) <= most_key_columns;
  if (key != NIL) {
    how.merges_equal_keys = key_is_unique && is_grouped(query);
    key = list_truncate(key, most_key_columns);
    expose_junk(query);
    for (const Expr* expr : each<Expr>(key)) stage.key.push_back(find_or_add_output(query, expr));
    how.probes = derive_probes(program, query, key);
  }
  how.linear_in = inputs_read_linearly(program, query);
  stage.columns = output_columns(query);
  stage.kind = create<KeyedStage>(program, stage, how);
  return stage;
}

}  // namespace livemv
