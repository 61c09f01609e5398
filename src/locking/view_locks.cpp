#include "locking/view_locks.hpp"

#include "catalog/dependents.hpp"
#include "catalog/lineage.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "locking/fold_locks.hpp"
#include "locking/refresh_locks.hpp"
#include "locking/source_locks.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

// A table that loses its last view loses its triggers, which takes ACCESS EXCLUSIVE. For any other
// table it is enough that its writers are gone.
LOCKMODE mode_to_abandon(Oid table, const Set<Oid>& leaving) {
  const auto stays = [&](Oid view) { return !leaving.contains(view) && find_options_index(view); };
  return get_rel_relkind(table) != RELKIND_RELATION ||
                 std::ranges::any_of(materialized_views_over(table), stays)
             ? ShareLock
             : AccessExclusiveLock;
}

void want_old_sources(Oid view, const Definition& next, Vector<WantedLock>& locks) {
  want_sources(*analyze_view(view), ShareRowExclusiveLock, locks);
  const Set<Oid> kept(next.relations.begin(), next.relations.end());
  for (const Oid table : tables_read_by(view)) {
    if (!kept.contains(table)) locks.push_back({table, mode_to_abandon(table, {view})});
  }
}

}  // namespace

Set<Oid> tables_read_by(Oid view) {
  Set<Oid> tables;
  for (const Oid relid : relations_read_by(holder_of(view))) add_tables_under(relid, tables);
  return tables;
}

void lock_tables_read_by(Oid view, LOCKMODE mode) {
  lock_against_writers([&] {
    Vector<WantedLock> locks;
    for (const Oid table : tables_read_by(view)) locks.push_back({table, mode});
    return locks;
  });
}

void want_view(Oid relid, LOCKMODE mode, Vector<WantedLock>& locks) {
  const LiveView* view = find_live_view(relid);
  if (view != nullptr && must_keep_up(*view)) {
    want_refresh(*view, mode, locks);
  } else {
    locks.push_back({relid, mode});
  }
}

void lock_view(Oid relid, LOCKMODE mode) {
  const LiveView* view = mode >= ExclusiveLock ? find_live_view(relid) : nullptr;
  if (view == nullptr || !must_keep_up(*view)) return LockRelationOid(relid, mode);
  lock_against_writers([&] {
    Vector<WantedLock> locks;
    want_sources(*analyze_view(relid), ShareRowExclusiveLock, locks);
    want_view(relid, mode, locks);
    return locks;
  });
}

void lock_to_release(const Set<Oid>& relations) {
  lock_against_writers([&] {
    Vector<WantedLock> locks;
    Set<Oid> tables;
    for (const Oid relid : relations) {
      if (find_options_index(relid)) tables.merge(tables_read_by(relid));
    }
    for (const Oid table : tables) locks.push_back({table, mode_to_abandon(table, relations)});
    for (const Oid relid : relations) locks.push_back({relid, AccessExclusiveLock});
    return locks;
  });
}

void lock_to_redefine(Oid view, LOCKMODE mode, FunctionRef<const Definition*()> analyze) {
  lock_against_writers([&] {
    Vector<WantedLock> locks;
    const Definition* definition = analyze();
    if (definition != nullptr && !definition->refusal) {
      want_sources(*definition, ShareRowExclusiveLock, locks);
      if (find_live_view(view) != nullptr) want_old_sources(view, *definition, locks);
    }
    want_view(view, mode, locks);
    return locks;
  });
}

}  // namespace livemv
