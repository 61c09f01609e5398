#include "api/lock_order.hpp"

#include "api/sources.hpp"
#include "catalog/dependents.hpp"
#include "catalog/extension.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "pg/nodes.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

ProcessUtility_hook_type next_utility = nullptr;

// As strongly as dropping a trigger or changing a table's owner will, so that no lock is upgraded.
void lock_views(FunctionRef<bool(Oid view)> is_affected) {
  if (XactReadOnly || !find_extension()) return;
  for (const Oid view : enrolled_views()) {
    if (!is_affected(view)) continue;
    LockRelationOid(view, AccessExclusiveLock);
    if (is_affected(view)) lock_tables_read_by(view, AccessExclusiveLock);
  }
}

void lock_views_owned_by(const List* names) {
  Set<Oid> roles;
  for (const Node* name : each<Node>(names)) {
    const Oid role = get_rolespec_oid(castNode(RoleSpec, name), false);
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

void on_utility(PlannedStmt* plan, const char* text, bool read_only_tree,
                ProcessUtilityContext context, ParamListInfo parameters,
                QueryEnvironment* environment, DestReceiver* receiver,
                QueryCompletion* completion) {
  Node* command = plan->utilityStmt;
  if (IsA(command, DropOwnedStmt)) {
    lock_views_owned_by(castNode(DropOwnedStmt, command)->roles);
  } else if (IsA(command, ReassignOwnedStmt)) {
    lock_views_owned_by(castNode(ReassignOwnedStmt, command)->roles);
  } else if (const auto* drop = as<DropStmt>(command)) {
    if (drops_livemv(*drop) && superuser()) lock_views([](Oid) { return true; });
  }
  (next_utility != nullptr ? next_utility : standard_ProcessUtility)(
      plan, text, read_only_tree, context, parameters, environment, receiver, completion);
}

}  // namespace

void lock_tables_read_by(Oid view, LOCKMODE mode) {
  lock_against_writers([&] {
    const Oid holder = holder_of(view);
    Set<Oid> tables;
    for (const Oid relid : relations_named_by(get_rewrite_oid(holder, ViewSelectRuleName, true))) {
      if (relid != holder) add_tables_under(relid, tables);
    }
    Vector<WantedLock> locks;
    for (const Oid table : tables) locks.push_back({table, mode});
    return locks;
  });
}

void install_lock_order() { next_utility = std::exchange(ProcessUtility_hook, on_utility); }

}  // namespace livemv
