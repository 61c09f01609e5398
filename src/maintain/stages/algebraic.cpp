// The algebraic stage. A group's stored row is read when the first change reaches it, and its delta
// is that row leaving and the new one coming.
//
//   SELECT shop, sum(total), max(total) ... GROUP BY shop      stored: shop 1, sum 30, max 20
//
//   +(1, 5)    sum 35, max 20       the states merge
//   -(1, 10)   sum 25, max 20       a sum negates, and 10 loses to the extreme
//   -(1, 20)   sum 5, max unknown   the extreme's last holder left
//
// A lost extreme is then found by ORDER BY ... LIMIT 1 if an index makes that cheap. Otherwise the
// group is read again.
#include "maintain/stages/group_state.hpp"
#include "maintain/stages/lost_groups.hpp"
#include "maintain/stages/slices.hpp"
#include "maintain/stages/stages.hpp"
#include "maintain/storage/row_order.hpp"
#include "pg/expressions.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// The queries that read a group's rows.
struct GroupQueries {
  GroupQueries(const Program& program, const Algebraic& how, const Query* all)
      : rows(program, all, first_columns(how.key_count)) {
    for (const Algebra& algebra : how.aggregates) {
      const int column = how.key_count + static_cast<int>(extremes.size());
      extremes.emplace_back();
      if (!OidIsValid(algebra.order)) continue;
      Query* best = copy(all);
      add_condition(best, make_null_test(column_of(best, 1, static_cast<AttrNumber>(column + 1)),
                                         IS_NOT_NULL));
      const OrderKey key{column, algebra.order, false};
      // This is the place of NULLs in an index of either direction.
      best->sortClause = sort_clauses(
          best, {{column, algebra.order, is_descending(program.stage(how.input).columns, key)}});
      best->limitCount = make_bigint(1);
      extremes.back().emplace(program, best, first_columns(how.key_count));
      ordered.push_back(best);
    }
  }

  SliceQuery rows;
  Vector<std::optional<SliceQuery>> extremes;  // by aggregate
  Vector<const Query*> ordered;                // the queries of those
};

// The groups that one run reaches.
class Groups {
 public:
  // With no `stored`, groups start empty.
  Groups(const StageRun& run, const GroupRules& rules, const GroupQueries& queries,
         StoredRows* stored)
      : run_(run),
        rules_(rules),
        queries_(queries),
        stored_(stored),
        groups_(rules.input, rules.key) {}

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
    auto* group = static_cast<Group*>(entry.state);
    if (group->before) run_.delta.add(*group->before, -1);
    if (!group->state.must_be_recomputed()) return emit_state(group->state);
    if (find_extremes(entry.key, group->state)) return emit_state(group->state);
    if (!reading_.admits(queries_.rows, ++recomputed_, entry.key)) return;

    GroupState state(
        rules_,
        copy_row(rules_.input, entry.key, rules_.layout.how.key_count, CurrentMemoryContext),
        CurrentMemoryContext);
    queries_.rows.run(run_, entry.key, [&](Row row) {
      if (rules_.key.same(entry.key, row)) state.absorb(row, 1);
      return true;
    });
    emit_state(state);
  }

  // Returns whether that has made the state whole. Reading the group also counts the extreme's
  // holders, and so is better unless it costs much more.
  bool find_extremes(Row key, GroupState& state) {
    for (size_t i = 0; i < queries_.extremes.size(); ++i) {
      const std::optional<SliceQuery>& best = queries_.extremes[i];
      if (!state.has_lost(i)) continue;
      if (!best || 2 * best->cost(run_) > queries_.rows.cost(run_) ||
          !probing_.admits(*best, ++probes_, key)) {
        return false;
      }
      best->run(run_, key, [&](Row row) {
        if (rules_.key.same(key, row)) state.restore(i, row.values[run_.stage.key.size() + i]);
        return false;
      });
    }
    return !state.must_be_recomputed();
  }

  void emit_state(const GroupState& state) {
    if (!state.is_empty() || run_.stage.key.empty()) run_.delta.add(state.result(), 1);
    if (const std::optional<int> column = state.collision()) {
      run_.evaluation.note_collision(run_.stage.columns, *column);
    }
  }

  const StageRun& run_;
  const GroupRules& rules_;
  const GroupQueries& queries_;
  StoredRows* stored_;
  Grouper groups_;
  SliceBudget probing_{run_};
  SliceBudget reading_{run_};
  uint64 probes_ = 0;
  uint64 recomputed_ = 0;
};

bool can_lose_extreme(const Algebraic& how) {
  return std::ranges::any_of(how.aggregates,
                             [](const Algebra& algebra) { return algebra.negate == nullptr; });
}

class AlgebraicStage final : public StageKind {
 public:
  AlgebraicStage(const Program& program, const Algebraic& how, const Query* rows)
      : StageKind({.id = KindId::algebraic,
                   .equals_queries = false,
                   .drops_lost_groups = true,
                   .runs_slices = can_lose_extreme(how),
                   .rows_per_key = 1,
                   .key_is_exact = true,
                   .least_cost_per_change = 0.09,
                   .cost_per_recomputed_row = 0.1}),
        how_(how),
        queries_(program, how, rows) {}

  void change(const StageRun& run) override {
    Vector<LostGroups> lost;
    for (const LostRange& range : run.evaluation.lost_ranges(run.id)) {
      std::optional<LostGroups> found = LostGroups::of(run.evaluation.program(), run.id, range);
      if (!found) {
        run.evaluation.gave_up = true;
        return;
      }
      lost.push_back(std::move(*found));
    }
    const auto loser_of = [&](Row row) {
      return std::ranges::find_if(lost, [&](const LostGroups& some) { return some.contains(row); });
    };

    Groups groups(run, rules(run), queries_, &run.stored);
    run.evaluation.stream(how_.input, [&](Row row, int64 weight) {
      if (loser_of(row) == lost.end()) groups.add(row, weight);
    });
    groups.finish();
    if (lost.empty() || run.evaluation.gave_up) return;

    run.stored.scan([&](Row row, int64 weight) {
      if (loser_of(row) != lost.end()) run.delta.add(row, weight);
    });
    Groups anew(run, rules(run), queries_, nullptr);
    for (auto some = lost.begin(); some != lost.end(); ++some) {
      some->read(run, [&](Row row) {
        if (loser_of(row) == some) anew.add(row, 1);
      });
    }
    anew.finish();
  }

  // The stage's query gives the rows to group.
  void recompute(const StageRun& run) override {
    Groups groups(run, rules(run), queries_, nullptr);
    run.evaluation.run_whole(run.id, [&](Row row, int64 weight) { groups.add(row, weight); });
    groups.finish();
  }

  DeltaFilter filter_for_queries(const Stage& stage, const DeltaFilter& wanted) const override {
    return wanted.on_key(stage);
  }

  Explanation explain(const Program&, const Stage&, InputId) const override {
    return {Explanation::algebraic,
            can_lose_extreme(how_)
                ? "a change updates one group, which is read only if an extreme leaves"
                : "a change updates one group",
            nullptr, queries_.ordered};
  }

 private:
  const GroupRules& rules(const StageRun& run) {
    const InContext scope(run.evaluation.prepared().context);
    if (!rules_) rules_.emplace(how_, run.evaluation.program().stage(how_.input).columns);
    return *rules_;
  }

  Algebraic how_;
  GroupQueries queries_;
  std::optional<GroupRules> rules_;
};

}  // namespace

Stage algebraic_stage(const Program& program, const Algebraic& how) {
  Query* rows = select_all(program.leaf_for(how.input));
  return {create<AlgebraicStage>(program, how, rows),
          {rows},
          GroupLayout(how).columns(program.stage(how.input).columns),
          first_columns(how.key_count),
          true};
}

}  // namespace livemv
