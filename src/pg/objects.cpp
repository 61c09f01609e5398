#include "pg/objects.hpp"

namespace livemv {

Oid define_index(Oid relid, IndexStmt* statement) {
  statement->transformed = true;
  Oid index = InvalidOid;
  with_snapshot([&] {
    index = DefineIndex(relid, statement, InvalidOid, InvalidOid, InvalidOid,
#if PG_VERSION_NUM >= 160000
                        -1,
#endif
                        false, false, false, false, true)
                .objectId;
  });
  CommandCounterIncrement();
  return index;
}

void enable_trigger_always(Oid table, const char* name) {
  Relation relation = table_open(table, ShareRowExclusiveLock);
#if PG_VERSION_NUM >= 160000
  EnableDisableTrigger(relation, name, InvalidOid, TRIGGER_FIRES_ALWAYS, false, false,
                       ShareRowExclusiveLock);
#else
  EnableDisableTrigger(relation, name, TRIGGER_FIRES_ALWAYS, false, ShareRowExclusiveLock);
#endif
  table_close(relation, NoLock);
  CommandCounterIncrement();
}

void drop_object(Oid catalog, Oid object, DropBehavior behavior) {
  const ObjectAddress address{catalog, object, 0};
  with_snapshot([&] {
    performDeletion(&address, behavior, PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY);
  });
  CommandCounterIncrement();
}

void analyze_relation(Oid relid) {
  VacuumParams parameters{};
  parameters.options = VACOPT_ANALYZE | VACOPT_SKIP_LOCKED;
  parameters.log_min_duration = -1;
  with_snapshot([&] { analyze_rel(relid, nullptr, &parameters, NIL, true, nullptr); });
  CommandCounterIncrement();
}

void rewrite_relation(Oid relid) {
  ClusterParams parameters{};
  with_snapshot([&] {
#if PG_VERSION_NUM >= 180000
    cluster_rel(table_open(relid, NoLock), InvalidOid, &parameters);
#else
    cluster_rel(relid, InvalidOid, &parameters);
#endif
  });
  CommandCounterIncrement();
}

void require_not_in_use(Oid relid, const char* action) {
  Relation relation = relation_open(relid, NoLock);
  CheckTableNotInUse(relation, action);
  relation_close(relation, NoLock);
}

void recompile_function(Oid function) {
  Relation catalog = table_open(ProcedureRelationId, RowExclusiveLock);
  if (HeapTuple row = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function))) {
    CatalogTupleUpdate(catalog, &row->t_self, row);
    CommandCounterIncrement();
  }
  table_close(catalog, RowExclusiveLock);
}

}  // namespace livemv
