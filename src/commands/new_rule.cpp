#include "commands/new_rule.hpp"

#include "capture/outdate.hpp"
#include "catalog/lineage.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/side_relation.hpp"
#include "commands/refresh.hpp"
#include "ddl/ddl_events.hpp"
#include "ddl/follow.hpp"
#include "pg/objects.hpp"
#include "pg/reshape.hpp"
#include "pg/rights.hpp"

namespace livemv {

const char* describe_view(Oid view) {
  const ObjectAddress address{RelationRelationId, defined_by(view), 0};
  return getObjectDescription(&address, false);
}

bool is_populated(Oid view) {
  const auto row = relation_row(view);
  return row && row->relkind == RELKIND_MATVIEW && row->relispopulated;
}

bool lock_for_new_rule(Oid view) {
  LockRelationOid(view, AccessExclusiveLock);
  if (!relation_row(view)) return false;
  require_not_in_use(view, "redefine");
  return true;
}

void replace_rule(Oid view, const Query* query, TupleDesc columns, Heap heap) {
  const bool renumbers = ColumnChanges(columns_of_view(view), columns).renumbers();
  for (const Oid reader : renumbers ? views_naming(view) : Set<Oid>()) {
    if (lock_for_new_rule(reader)) ddl_events().relations.insert(reader);
  }
  replace_view_query(view, query, columns, heap,
                     [](Oid index) { return view_served_by(index).has_value(); });
}

void outdate_if_live(Oid holder, const char* reason) {
  const Oid view = defined_by(holder);
  if (find_live_view(view) == nullptr) return;
  outdate(view, reason);
  CacheInvalidateRelcacheByRelid(view);
  CommandCounterIncrement();
}

void refresh_as_owner(Oid view, Method method) {
  as_role(owner_of_relation(view), [&] { refresh_view(defined_by(view), method); });
}

void follow_new_rules(const Set<Oid>& abandoned) {
  DdlEvents& notes = ddl_events();
  notes.redefined.clear();
  notes.relinked.clear();
  notes.abandoned.insert(abandoned.begin(), abandoned.end());
  follow_ddl();
  CommandCounterIncrement();  // no subtransaction may start with invalidations pending
}

}  // namespace livemv
