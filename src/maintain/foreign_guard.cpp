#include "maintain/foreign_guard.hpp"

#include "pg/nodes.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

bool is_guarding = false;

}  // namespace

void refuse_if_foreign(Oid relid) {
  if (!is_guarding || get_rel_relkind(relid) != RELKIND_FOREIGN_TABLE) return;
  ereport(
      ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
      errmsg("cannot use foreign table \"%s\" while a transaction commits", get_rel_name(relid)),
      errhint("With maintenance => 'deferred', the view's functions do not run at commit."));
}

void refuse_foreign_entries(const List* range_table) {
  for (const RangeTblEntry* entry : each<RangeTblEntry>(is_guarding ? range_table : NIL)) {
    if (entry->rtekind != RTE_RELATION) continue;
    refuse_if_foreign(entry->relid);
    if (entry->relkind != RELKIND_PARTITIONED_TABLE || entry->rellockmode < RowExclusiveLock)
      continue;
    for (const Oid partition : each<Oid>(find_all_inheritors(entry->relid, NoLock, nullptr))) {
      refuse_if_foreign(partition);
    }
  }
}

void without_foreign_tables(FunctionRef<void()> work) { with_value(is_guarding, true, work); }

}  // namespace livemv
