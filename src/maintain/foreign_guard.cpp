#include "maintain/foreign_guard.hpp"

#include "pg/nodes.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

bool is_guarding = false;

get_relation_info_hook_type next_relation_hook = nullptr;
ExecutorCheckPerms_hook_type next_rights_hook = nullptr;
object_access_hook_type next_object_hook = nullptr;

void refuse_if_foreign(Oid relid) {
  if (!is_guarding || get_rel_relkind(relid) != RELKIND_FOREIGN_TABLE) return;
  ereport(
      ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
      errmsg("cannot use foreign table \"%s\" while a transaction commits", get_rel_name(relid)),
      errhint("With maintenance => 'deferred', the view's functions do not run at commit."));
}

// A wrapper may connect to get its estimates.
void on_planned_relation(PlannerInfo* root, Oid relid, bool is_parent, RelOptInfo* relation) {
  refuse_if_foreign(relid);
  if (next_relation_hook != nullptr) next_relation_hook(root, relid, is_parent, relation);
}

// For the executor and for COPY. The other parameters depend on the server's version.
template <class... Rest>
bool on_range_table(List* range_table, Rest... rest) {
  for (const RangeTblEntry* entry : each<RangeTblEntry>(is_guarding ? range_table : NIL)) {
    if (entry->rtekind != RTE_RELATION) continue;
    refuse_if_foreign(entry->relid);
    if (entry->relkind != RELKIND_PARTITIONED_TABLE || entry->rellockmode < RowExclusiveLock)
      continue;
    for (const Oid partition : each<Oid>(find_all_inheritors(entry->relid, NoLock, nullptr))) {
      refuse_if_foreign(partition);
    }
  }
  return next_rights_hook == nullptr || next_rights_hook(range_table, rest...);
}

void on_object(ObjectAccessType access, Oid catalog, Oid object, int column, void* argument) {
  if (access == OAT_TRUNCATE) refuse_if_foreign(object);
  if (next_object_hook != nullptr) next_object_hook(access, catalog, object, column, argument);
}

}  // namespace

void install_foreign_guard() {
  next_relation_hook = std::exchange(get_relation_info_hook, on_planned_relation);
  next_rights_hook = ExecutorCheckPerms_hook;
  ExecutorCheckPerms_hook = on_range_table;
  next_object_hook = std::exchange(object_access_hook, on_object);
}

void without_foreign_tables(FunctionRef<void()> work) { with_value(is_guarding, true, work); }

}  // namespace livemv
