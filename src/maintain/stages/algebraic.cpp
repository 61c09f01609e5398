// The algebraic stage. A group's stored row is read when the first change reaches it, and its delta
// is that row leaving and the new one coming.
//
//   SELECT shop, sum(total), max(total) ... GROUP BY shop      stored: shop 1, sum 30, max 20
//
//   +(1, 5)    sum 35, max 20       the states merge
//   -(1, 10)   sum 25, max 20       a sum negates, and 10 loses to the extreme
//   -(1, 20)   sum 5, max unknown   the extreme's last holder left, so the group is read again
#include "maintain/stages/group_state.hpp"
#include "maintain/stages/slices.hpp"
#include "maintain/stages/stages.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// The groups that one run reaches.
class Groups {
 public:
  // With no `stored`, groups start empty.
  Groups(const StageRun& run, const GroupRules& rules, StoredRows* stored)
      : run_(run), rules_(rules), stored_(stored), groups_(rules.input, rules.key), slices_(run) {}

  void add(Row row, int64 weight) {
    groups_.add(row, weight, [this](Grouper::Group& g, Row r, int64 w) { absorb(g, r, w); });
  }

  void finish() {
    // With no keys there is a row even for no input.
    if (run_.stage.key.empty() && stored_ == nullptr && groups_.size() == 0) {
      run_.delta.add(GroupState(rules_, RowBuffer(0), CurrentMemoryContext).result(), 1);
    }
    groups_.finish([this](Grouper::Group& g, Row r, int64 w) { absorb(g, r, w); },
                   [&](const Grouper::Group& group) { emit(group); });
  }

 private:
  struct Group {
    GroupState state;
    std::optional<Row> before;
  };

  void absorb(Grouper::Group& entry, Row row, int64 weight) {
    if (entry.state == nullptr) entry.state = start(entry.key);
    static_cast<Group*>(entry.state)->state.absorb(row, weight);
  }

  Group* start(const RowBuffer& key) {
    MemoryContext context = groups_.context();
    auto* group =
        new (MemoryContextAlloc(context, sizeof(Group))) Group{{rules_, key, context}, {}};
    if (stored_ == nullptr) return group;
    stored_->find_group(key, [&](Row row) {
      group->before = copy_row(run_.stage.columns, row, run_.stage.columns->natts, context);
    });
    if (group->before) group->state.load(*group->before);
    return group;
  }

  void emit(const Grouper::Group& entry) {
    if (run_.evaluation.gave_up) return;
    const auto* group = static_cast<Group*>(entry.state);
    if (group->before) run_.delta.add(*group->before, -1);
    if (!group->state.must_be_recomputed()) return emit_state(group->state);
    if (!slices_.are_affordable(++recomputed_)) return;

    GroupState state(
        rules_,
        copy_row(rules_.input, entry.key, rules_.layout.how.key_count, CurrentMemoryContext),
        CurrentMemoryContext);
    slices_.run(entry.key, [&](Row row) {
      if (rules_.key.same(entry.key, row)) state.absorb(row, 1);
    });
    emit_state(state);
  }

  void emit_state(const GroupState& state) {
    if (!state.is_empty() || run_.stage.key.empty()) run_.delta.add(state.result(), 1);
    if (const std::optional<int> column = state.collision()) {
      run_.evaluation.note_collision(run_.stage.columns, *column);
    }
  }

  const StageRun& run_;
  const GroupRules& rules_;
  StoredRows* stored_;
  Grouper groups_;
  Slices slices_;
  uint64 recomputed_ = 0;
};

bool can_lose_extreme(const Algebraic& how) {
  return std::ranges::any_of(how.aggregates,
                             [](const Algebra& algebra) { return algebra.negate == nullptr; });
}

class AlgebraicStage final : public StageKind {
 public:
  explicit AlgebraicStage(const Algebraic& how)
      : StageKind({.id = KindId::algebraic,
                   .runs_slices = can_lose_extreme(how),
                   .groups_rows = true,
                   .cost_per_recomputed_row = 0.01}),
        how_(how) {}

  void change(const StageRun& run) override {
    Groups groups(run, rules(run), &run.stored);
    run.evaluation.stream(how_.input, [&](Row row, int64 weight) { groups.add(row, weight); });
    groups.finish();
  }

  // The stage's query gives the rows to group.
  void recompute(const StageRun& run) override {
    Groups groups(run, rules(run), nullptr);
    run.evaluation.run_whole(run.id, [&](Row row, int64 weight) { groups.add(row, weight); });
    groups.finish();
  }

  DeltaFilter filter_for_queries(const Stage& stage, const DeltaFilter& wanted) const override {
    return wanted.on_key(stage);
  }

  Explanation explain(const Program&, const Stage&, InputId) const override {
    return {Explanation::algebraic,
            can_lose_extreme(how_)
                ? "a change updates one group, which is recomputed only if an extreme leaves"
                : "a change updates one group"};
  }

 private:
  const GroupRules& rules(const StageRun& run) {
    const InContext scope(run.evaluation.prepared().context);
    if (!rules_) rules_.emplace(how_, run.evaluation.program().stage(how_.input).columns);
    return *rules_;
  }

  Algebraic how_;
  std::optional<GroupRules> rules_;
};

}  // namespace

Stage algebraic_stage(const Program& program, const Algebraic& how) {
  return {create<AlgebraicStage>(how),
          {select_all(program.leaf_for(how.input))},
          GroupLayout(how).columns(program.stage(how.input).columns),
          first_columns(how.key_count),
          true};
}

}  // namespace livemv
