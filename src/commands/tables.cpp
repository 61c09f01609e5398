#include "commands/tables.hpp"

#include "analysis/definition/table_shape.hpp"
#include "catalog/lineage.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/side_relation.hpp"
#include "catalog/statistics.hpp"
#include "commands/lifecycle.hpp"
#include "ddl/source_capture.hpp"
#include "ddl/table_rules.hpp"
#include "locking/view_locks.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"
#include "pg/view_text.hpp"

namespace livemv {
namespace {

void require_own_table(Oid relid) {
  const FormData_pg_class row = require_relation(relid);
  if (row.relkind != RELKIND_RELATION && row.relkind != RELKIND_PARTITIONED_TABLE) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a table", NameStr(row.relname)),
            row.relkind == RELKIND_MATVIEW
                ? errhint("A materialized view has livemv.enable() and livemv.disable().")
                : 0);
  }
  must_own_relation(relid);
}

void lock_own_table(Oid table, const char* function, FunctionRef<void(Oid)> lock) {
  require_own_table(table);
  lock(table);
  require_own_table(table);
  require_not_in_use(table, function);
}

const Definition* checked_definition(Oid table, Query* query) {
  if (isQueryUsingTempRelation(query)) {
    refuse_table(table, "Its query reads a temporary relation.", "Read permanent relations only.");
  }
  const Definition* definition = analyze_view(table, shape_for_table(copy(query), table));
  for (const Source& source : definition->sources) {
    if (path_between(source.relid, table).empty()) continue;
    refuse_table(table, "Its query reads the table itself, directly or through other views.",
                 "Keep the result in another table.");
  }
  // A new table has no triggers yet, and one that gets a new query may read more than it did.
  require_trigger_rights(*definition, owner_of_relation(table));
  return definition;
}

}  // namespace

void maintain_table(Oid table, const char* sql, const Vector<OptionChange>& changes) {
  Query* query = nullptr;
  lock_own_table(table, "livemv.maintain_table()", [&](Oid relid) {
    lock_to_redefine(relid, ExclusiveLock, [&] {
      LockRelationOid(relid, AccessShareLock);
      require_own_table(relid);
      require_maintainable(relid);
      query = order_for_table(parse_view_query(sql), relid);
      return checked_definition(relid, query);
    });
  });
  drop_orphaned_objects(table);
  const auto stored = find_options_index(table);
  if (!stored) forget_counters(table);
  Enrollment enrollment = stored ? stored->enrollment : Enrollment{unused_id(), {}, {}};
  enrollment.expects_load = false;
  store_table_query(table, enrollment.id, query);
  enable_table(table, enrollment, {changes.data(), changes.size()});
}

void release_table(Oid table) {
  lock_own_table(table, "livemv.release_table()", [](Oid relid) { lock_to_release({relid}); });
  if (find_live_view(table) != nullptr) {
    disable_view(table);
  } else if (!drop_orphaned_objects(table)) {
    ereport(NOTICE, errmsg("table \"%s\" is not maintained, skipping", get_rel_name(table)));
  }
}

}  // namespace livemv
