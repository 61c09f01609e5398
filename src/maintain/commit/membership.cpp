// The rows of a member become changes of its union's pool, and are then folded, logged or
// compensated for as any others. That holds for a member with a branch too: the pool is read only
// in a sum with the branches, so the sum's delta is the same.
//
// A pooled member leaves the program as it was. A branch brings sources of its own, which renumber
// the log, and perhaps stored stages, which are filled here. The other stages keep their storage,
// because a stage is labelled within its own member.
#include "maintain/commit/membership.hpp"

#include "capture/freshness.hpp"
#include "capture/subscribers.hpp"
#include "capture/writes_under_way.hpp"
#include "catalog/settings.hpp"
#include "maintain/commit/fold.hpp"
#include "maintain/evaluation.hpp"
#include "maintain/storage/apply.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

struct MemberChange {
  InputId pool;  // in the program that has the member
  const Member* member;
  int branch;  // its place in the union's stage, if it is not pooled
};

bool takes_deltas(const LiveView& view) {
  return view.can.has_stages && view.definition->pooled && !settings::paused();
}

bool is_accounted_for(const LiveView& view) {
  if (!takes_deltas(view)) return false;
  const Journal journal(view, Access::write);
  return journal.is_open() &&
         PendingChanges(view, journal, SnapshotSelf).must_recompute() == nullptr;
}

std::optional<InputId> pool_of(const Definition& definition, Oid relid) {
  const Vector<Source>& inputs = definition.inputs();
  const auto found = std::ranges::find(inputs, relid, &Source::relid);
  if (found == inputs.end() || !found->is_pool()) return std::nullopt;
  return found - inputs.begin();
}

// A pool that only one definition has is skipped, since it lies inside one of these members.
Vector<MemberChange> members_only_in(const Definition& one, const Definition& other) {
  Vector<MemberChange> changes;
  for (InputId id = 0; id < std::ssize(one.inputs()); ++id) {
    const Source& pool = one.inputs()[id];
    const std::optional<InputId> twin = pool.is_pool() ? pool_of(other, pool.relid) : std::nullopt;
    if (!twin) continue;
    Set<uint64> shared;
    for (const Member& member : other.inputs()[*twin].members) shared.insert(member.key);
    int branch = 0;
    for (const Member& member : pool.members) {
      if (!member.is_pooled) ++branch;
      if (!shared.contains(member.key)) changes.push_back({id, &member, branch});
    }
  }
  return changes;
}

bool has_branch(const Vector<MemberChange>& changes) {
  return std::ranges::any_of(changes, [](const auto& change) { return !change.member->is_pooled; });
}

// A branch is read from its stored stages, since running it again might break ties another way.
// The result is null unless exactly one stage reads the pool, and that is the union's sum.
Query* rows_of(const Evaluation& evaluation, const MemberChange& change) {
  if (change.member->is_pooled) return copy(change.member->rows);
  Vector<const Stage*> readers;
  for (const Stage& stage : evaluation.program().stages) {
    if (stage.inputs.contains(change.pool)) readers.push_back(&stage);
  }
  if (readers.size() != 1 || readers[0]->kind->traits.needs_storage) return nullptr;
  const Vector<Query*>& sum = readers[0]->queries;
  return change.branch < std::ssize(sum) ? evaluation.instantiate(sum[change.branch]) : nullptr;
}

// Reads the rows of members that `holder` has, and captures them as changes for `view`.
bool feed(const LiveView& holder, const Vector<MemberChange>& changes, const LiveView& view,
          int weight) {
  bool fed = true;
  if (changes.empty()) return fed;
  run_as_owner(holder, [&] {
    Evaluation evaluation(prepared_for(holder), nullptr);
    Scratch scratch;
    for (const MemberChange& change : changes) {
      scratch.run([&] {
        Query* rows = fed ? rows_of(evaluation, change) : nullptr;
        fed = rows != nullptr;
        if (!fed) return;
        const Oid relid = evaluation.program().source(change.pool).relid;
        CapturedTable& captured = subscribe_to_pool(view, pool_of(*view.definition, relid).value());
        evaluation.run({plan_query(rows)}, nullptr, [&](Row row) {
          capture_member_row(captured, row, weight);
          return true;
        });
      });
    }
  });
  return fed;
}

Set<Oid> stored_relations(const LiveView& view) {
  Set<Oid> relations;
  as_owner(view, [&] {
    for (const PreparedInput& input : prepared_for(view).inputs) {
      if (OidIsValid(input.storage.relation)) relations.insert(input.storage.relation);
    }
  });
  return relations;
}

// Fills the stored stages that are not in `filled`. Returns false if one of them reads a pool in
// `reached`, since it would then get the member's rows a second time, as a delta.
bool fill_new_stages(const LiveView& view, const Set<Oid>& filled, Set<InputId> reached) {
  bool done = true;
  discard_prepared(view);
  run_as_owner(view, [&] {
    Evaluation evaluation(prepared_for(view), nullptr);
    const Program& program = evaluation.program();
    for (InputId id = program.source_count(); done && id < program.input_count(); ++id) {
      const Stage& stage = program.stage(id);
      if (std::ranges::any_of(stage.inputs, [&](InputId read) { return reached.contains(read); })) {
        reached.insert(id);
      }
      const PreparedInput& input = evaluation.prepared().inputs[id];
      if (!program.is_stored(id) || filled.contains(input.storage.relation)) continue;
      done = !reached.contains(id);
      if (!done) break;
      {
        StoredRows stored(input, RowExclusiveLock);
        apply_delta(*evaluation.evaluate(id, stored), stored, stage.key_is_unique);
      }
      see_own_writes();
    }
  });
  return done;
}

bool feed_members(const LiveView& before, const LiveView& after, bool folded_everything) {
  const Vector<MemberChange> gone = members_only_in(*before.definition, *after.definition);
  const Vector<MemberChange> come = members_only_in(*after.definition, *before.definition);
  if (!has_branch(gone) && !has_branch(come)) {
    return change_layout(*before.definition) == change_layout(*after.definition) &&
           feed(before, gone, after, -1) && feed(after, come, after, 1);
  }
  // A branch's rows would be read at this transaction's time, and not at the view's.
  const bool has_clock = before.definition->follows_clock || after.definition->follows_clock;
  if (!folded_everything || debt_to(before).has_changes || has_clock) return false;

  Set<InputId> pools;
  for (const MemberChange& change : come) pools.insert(change.pool);
  for (const MemberChange& change : gone) {
    const Oid relid = before.definition->inputs()[change.pool].relid;
    pools.insert(pool_of(*after.definition, relid).value());
  }
  const Set<Oid> filled = stored_relations(before);
  if (!feed(before, gone, after, -1)) return false;
  prepare_storage(after.relid);
  see_own_writes();
  return fill_new_stages(after, filled, pools) && feed(after, come, after, 1);
}

}  // namespace

bool fold_everything(const LiveView& view) {
  if (!is_accounted_for(view) || has_uncaptured_writes(view)) return false;
  fold(view, {});
  return true;
}

bool follow_members(const LiveView& before, bool folded_everything) {
  const LiveView* after = find_live_view(before.relid);
  if (after == nullptr || !takes_deltas(*after) || !is_accounted_for(before)) return false;

  push_latest_snapshot();
  const bool fed = feed_members(before, *after, folded_everything) &&
                   carry_refresh_over(*after, before.definition->fingerprint);
  if (fed) {
    // An old snapshot sees the new rule at once, and not these changes.
    note_latest_snapshot(*after);
    amend_debt(after->relid, [](Debt& debt) { debt.new_generation = true; });
  }
  PopActiveSnapshot();
  return fed;
}

}  // namespace livemv
