#include "api/lock_order.hpp"

#include "api/sources.hpp"
#include "catalog/dependents.hpp"
#include "catalog/extension.hpp"
#include "catalog/lineage.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "maintain/fold_locks.hpp"
#include "maintain/refresh_locks.hpp"
#include "pg/nodes.hpp"
#include "pg/rights.hpp"
#include "pg/utility_hook.hpp"

namespace livemv {
namespace {

// Dropping a table's triggers takes ACCESS EXCLUSIVE. The writers of any other need only be gone.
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

// As strongly as dropping a trigger or changing a table's owner will, so that no lock is upgraded.
void lock_views(FunctionRef<bool(Oid view)> is_affected) {
  if (XactReadOnly || !find_extension()) return;
  lock_against_writers([&] {
    Vector<WantedLock> locks;
    for (const Oid view : enrolled_views()) {
      if (!is_affected(view)) continue;
      locks.push_back({view, AccessExclusiveLock});
      for (const Oid table : tables_read_by(view)) locks.push_back({table, AccessExclusiveLock});
    }
    return locks;
  });
}

// Locks nothing if the command will be refused, or takes no live view along.
void lock_dropped_relations(const DropStmt& drop) {
  const ObjectType type = drop.removeType;
  if (type != OBJECT_TABLE && type != OBJECT_VIEW && type != OBJECT_MATVIEW) return;
  if (XactReadOnly || !find_extension()) return;
  Set<Oid> dropped;
  for (List* name : each<List>(drop.objects)) {
    const Oid relid = RangeVarGetRelid(makeRangeVarFromNameList(name), NoLock, true);
    if (!OidIsValid(relid) && drop.missing_ok) continue;
    if (!OidIsValid(relid) || get_relkind_objtype(get_rel_relkind(relid)) != type ||
        !acts_as_owner(GetUserId(), relid)) {
      return;
    }
    dropped.insert(relid);
  }
  if (drop.behavior == DROP_CASCADE) {
    for (const Oid view : downstream_of(dropped, [](Oid) { return true; })) {
      dropped.insert(defined_by(view));
    }
  }
  const auto is_live = [](Oid relid) { return find_options_index(relid).has_value(); };
  if (std::ranges::any_of(dropped, is_live)) lock_to_release(dropped);
}

void lock_views_owned_by(const List* names) {
  Set<Oid> roles;
  for (const Node* name : each<Node>(names)) {
    const Oid role = get_rolespec_oid(reinterpret_cast<const RoleSpec*>(name), false);
    // The command will refuse these.
    if (role == BOOTSTRAP_SUPERUSERID || !has_privs_of_role(GetUserId(), role)) return;
    roles.insert(role);
  }
  lock_views([&](Oid view) { return roles.contains(owner_of_relation(view)); });
}

bool drops_livemv(const DropStmt& drop) {
  if (drop.removeType != OBJECT_EXTENSION || drop.behavior != DROP_CASCADE) return false;
  for (Node* name : each<Node>(drop.objects)) {
    if (strcmp(strVal(name), "livemv") == 0) return true;
  }
  return false;
}

void on_utility(PlannedStmt* plan, NextUtility next, QueryCompletion* /*completion*/) {
  Node* command = plan->utilityStmt;
  if (IsA(command, DropOwnedStmt)) {
    lock_views_owned_by(castNode(DropOwnedStmt, command)->roles);
  } else if (IsA(command, ReassignOwnedStmt)) {
    lock_views_owned_by(castNode(ReassignOwnedStmt, command)->roles);
  } else if (const auto* drop = as<DropStmt>(command)) {
    if (drops_livemv(*drop) && superuser()) lock_views([](Oid) { return true; });
    lock_dropped_relations(*drop);
  }
  next(plan);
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

void install_lock_order() { install_utility_hook<on_utility>(); }

}  // namespace livemv
