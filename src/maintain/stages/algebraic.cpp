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

struct AlgebraicCache {
  GroupRules rules;
  Query* input;
};

const AlgebraicCache& cache_of(Prepared& prepared, InputId id) {
  void*& cache = prepared.stage_caches[id];
  if (cache == nullptr) {
    const InContext scope(prepared.context);
    const auto& how = std::get<Algebraic>(prepared.program.stage(id).how);
    cache = create<AlgebraicCache>(GroupRules(how, prepared.inputs[how.input].columns),
                                   select_all(prepared.program.leaf_for(how.input)));
  }
  return *static_cast<AlgebraicCache*>(cache);
}

class Groups {
 public:
  // With no `stored`, groups start empty.
  Groups(Evaluation& evaluation, InputId id, StoredRows* stored)
      : evaluation_(evaluation),
        stage_(evaluation.program().stage(id)),
        cache_(cache_of(evaluation.prepared(), id)),
        stored_(stored),
        groups_(cache_.rules.input, cache_.rules.key),
        slices_(evaluation, id, cache_.input, stage_.key) {}

  void add(Row row, int64 weight) {
    groups_.add(row, weight, [this](Grouper::Group& g, Row r, int64 w) { absorb(g, r, w); });
  }

  void finish(Delta& delta) {
    // With no keys there is a row even for no input.
    if (stage_.key.empty() && stored_ == nullptr && groups_.size() == 0) {
      delta.add(GroupState(cache_.rules, RowBuffer(0), CurrentMemoryContext).result(), 1);
    }
    groups_.finish([this](Grouper::Group& g, Row r, int64 w) { absorb(g, r, w); },
                   [&](const Grouper::Group& group) { emit(group, delta); });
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
        new (MemoryContextAlloc(context, sizeof(Group))) Group{{cache_.rules, key, context}, {}};
    if (stored_ == nullptr) return group;
    stored_->find_group(key, [&](Row row) {
      group->before = copy_row(stage_.columns, row, stage_.columns->natts, context);
    });
    if (group->before) group->state.load(*group->before);
    return group;
  }

  void emit(const Grouper::Group& entry, Delta& delta) {
    if (evaluation_.gave_up) return;
    const auto* group = static_cast<Group*>(entry.state);
    if (group->before) delta.add(*group->before, -1);
    if (!group->state.must_be_recomputed()) return emit_state(group->state, delta);
    if (!slices_.are_affordable(++recomputed_)) return;

    const GroupRules& rules = cache_.rules;
    GroupState state(
        rules, copy_row(rules.input, entry.key, rules.layout.how.key_count, CurrentMemoryContext),
        CurrentMemoryContext);
    slices_.run(entry.key, [&](Row row) {
      if (rules.key.same(entry.key, row)) state.absorb(row, 1);
    });
    emit_state(state, delta);
  }

  void emit_state(const GroupState& state, Delta& delta) {
    if (!state.is_empty() || stage_.key.empty()) delta.add(state.result(), 1);
    if (const std::optional<int> column = state.collision()) {
      evaluation_.note_collision(NameStr(TupleDescAttr(stage_.columns, *column)->attname));
    }
  }

  Evaluation& evaluation_;
  const Stage& stage_;
  const AlgebraicCache& cache_;
  StoredRows* stored_;
  Grouper groups_;
  Slices slices_;
  uint64 recomputed_ = 0;
};

}  // namespace

void algebraic_change(Evaluation& evaluation, InputId stage, StoredRows& stored, Delta& delta) {
  Groups groups(evaluation, stage, &stored);
  evaluation.stream(std::get<Algebraic>(evaluation.program().stage(stage).how).input,
                    [&](Row row, int64 weight) { groups.add(row, weight); });
  groups.finish(delta);
}

void algebraic_rows(Evaluation& evaluation, InputId stage, Delta& delta) {
  Groups groups(evaluation, stage, nullptr);
  evaluation.run(evaluation.whole_plan(stage), nullptr,
                 [&](Row row) { return groups.add(row, 1), true; });
  groups.finish(delta);
}

}  // namespace livemv
