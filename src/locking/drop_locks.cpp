#include "locking/drop_locks.hpp"
#include "catalog/dependents.hpp"
#include "catalog/extension.hpp"
#include "catalog/lineage.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/side_relation.hpp"
#include "locking/view_locks.hpp"
#include "pg/nodes.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

// Locks the affected views and their tables as strongly as dropping a trigger or changing an owner
// will, so that no lock is upgraded later.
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
      if (!is_shard_view(view)) dropped.insert(defined_by(view));
    }
  }
  const auto is_live = [](Oid relid) { return find_options_index(relid).has_value(); };
  if (std::ranges::any_of(dropped, is_live)) lock_to_release(dropped);
}

void lock_views_owned_by(const List* names) {
  Set<Oid> roles;
  for (const Node* name : each<Node>(names)) {
    const Oid role = get_rolespec_oid(reinterpret_cast<const RoleSpec*>(name), false);
    // The command will refuse such a role, so nothing is locked for it.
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

}  // namespace

void lock_before_command(Node* command) {
  if (IsA(command, DropOwnedStmt)) {
    lock_views_owned_by(castNode(DropOwnedStmt, command)->roles);
  } else if (IsA(command, ReassignOwnedStmt)) {
    lock_views_owned_by(castNode(ReassignOwnedStmt, command)->roles);
  } else if (const auto* drop = as<DropStmt>(command)) {
    if (drops_livemv(*drop) && superuser()) lock_views([](Oid) { return true; });
    lock_dropped_relations(*drop);
  }
}

}  // namespace livemv
