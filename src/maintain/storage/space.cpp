// VACUUM FULL and CLUSTER skip side relations, which are unpopulated. So a swap is what gives their
// space back. None of this is needed for a right answer: a relation that another holds is left as
// it is, and the refresh then writes its difference as a merge does.
#include "maintain/storage/space.hpp"
#include "capture/journal.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/side_relation.hpp"
#include "pg/heap_swaps.hpp"
#include "pg/locks.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

// A journal's few entries, its index and the dead entries between two VACUUMs need less than this.
constexpr BlockNumber pages_of_bloated_journal = 32;

Vector<Oid> stage_relations(const LiveView& view) {
  Vector<Oid> relations;
  for (const Oid relid : side_relations_of(view.id)) {
    if (!view.can.has_stages || relid == view.journal || relid == view.feed ||
        owner_of_relation(relid) != view.owner)
      continue;
    if (relid != find_side_relation(view, holder_label)) relations.push_back(relid);
  }
  return relations;
}

BlockNumber all_pages(Oid relid) {
  BlockNumber pages = pages_of(relid);
  for (const Oid index : indexes_of(relid)) pages += pages_of(index);
  const Oid toast = relation_row(relid).value_or(FormData_pg_class{}).reltoastrelid;
  return pages + (OidIsValid(toast) ? all_pages(toast) : 0);
}

// The wait is long enough for a short VACUUM to end, and ends before the server looks for a
// deadlock.
bool lock_briefly(Oid relid) {
  return ConditionalLockRelationOid(relid, AccessExclusiveLock) ||
         within_lock_timeout(std::clamp(DeadlockTimeout / 2, 1, 200),
                             [&] { LockRelationOid(relid, AccessExclusiveLock); });
}

void give_new_files(Oid relid) {
  Relation relation = table_open(relid, NoLock);
  CheckTableNotInUse(relation, "REFRESH MATERIALIZED VIEW");
  const char persistence = relation->rd_rel->relpersistence;
  const Oid empty = make_new_heap(relid, relation->rd_rel->reltablespace, relation->rd_rel->relam,
                                  persistence, AccessExclusiveLock);
  pgstat_count_truncate(relation);
  table_close(relation, NoLock);
  finish_heap_swap(relid, empty, false, false, true, true, RecentXmin, ReadNextMultiXactId(),
                   persistence);
  CommandCounterIncrement();
}

void set_populated(Oid relid, bool populated) {
  Relation relation = table_open(relid, NoLock);
  SetMatViewPopulatedState(relation, populated);
  table_close(relation, NoLock);
}

void change_files(const LiveView& view, FunctionRef<void()> work) {
  with_swaps(Swaps::known, [&] { with_snapshot([&] { as_role(view.owner, work); }); });
}

}  // namespace

BlockNumber pages_of(Oid relid) {
  if (!OidIsValid(relid) || !ConditionalLockRelationOid(relid, AccessShareLock)) return 0;
  Relation relation = try_relation_open(relid, NoLock);
  const BlockNumber pages = relation != nullptr ? RelationGetNumberOfBlocks(relation) : 0;
  if (relation != nullptr) relation_close(relation, NoLock);
  UnlockRelationOid(relid, AccessShareLock);
  return pages;
}

void empty_stages(const LiveView& view) {
  Assert(holds_lock(view.relid, AccessExclusiveLock));
  for (const Oid relid : stage_relations(view)) {
    const bool is_new = pages_of(relid) == 0 && require_relation(relid).reltuples < 0;
    if (!is_new && lock_briefly(relid)) change_files(view, [&] { give_new_files(relid); });
  }
}

// Writers wait for a locked journal as they commit, with their own locks in hand. So it is locked
// only by a REFRESH that is a transaction by itself, and so will wait for none of those.
void compact_journal(const LiveView& view) {
  const bool commits_next = !IsTransactionBlock() && !IsSubTransaction() &&
                            ActivePortal != nullptr &&
                            ActivePortal->commandTag == CMDTAG_REFRESH_MATERIALIZED_VIEW;
  if (!commits_next || all_pages(view.journal) < pages_of_bloated_journal ||
      !lock_briefly(view.journal)) {
    return;
  }
  change_files(view, [&] {
    set_populated(view.journal, true);
    rewrite_relation(view.journal);
    set_populated(view.journal, false);
  });
}

void analyze_if_grown(const LiveView& view, Oid relid) {
  const auto row = relation_row(relid);
  if (!row || pages_of(relid) <= 2 * static_cast<BlockNumber>(row->relpages)) return;
  // ANALYZE sorts with a type's own functions, which the definition may never call.
  attempt([&] { as_owner(view, [&] { analyze_relation(relid); }); });
}

void analyze_grown_stages(const LiveView& view) {
  for (const Oid relid : stage_relations(view)) analyze_if_grown(view, relid);
}

}  // namespace livemv
