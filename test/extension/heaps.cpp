// Changes where a relation's rows are stored, with no command that an event trigger would see.
#include <utility>

extern "C" {
#include "postgres.h"

#include "access/multixact.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/indexing.h"
#include "catalog/pg_class.h"
#include "commands/cluster.h"
#include "fmgr.h"
#include "storage/lmgr.h"
#include "utils/syscache.h"

PG_FUNCTION_INFO_V1(replace_heap);
PG_FUNCTION_INFO_V1(swap_files);
PG_FUNCTION_INFO_V1(other_tableam_handler);
}

namespace {

HeapTuple lock_and_copy_row(Oid relid) {
  LockRelationOid(relid, AccessExclusiveLock);
  HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
  if (row == nullptr) elog(ERROR, "cache lookup failed for relation %u", relid);
  return row;
}

Form_pg_class class_of(HeapTuple row) { return reinterpret_cast<Form_pg_class>(GETSTRUCT(row)); }

}  // namespace

// Gives the first relation the heap of the second, which is dropped, and rebuilds its indexes.
Datum replace_heap(PG_FUNCTION_ARGS) {
  const char persistence = class_of(lock_and_copy_row(PG_GETARG_OID(0)))->relpersistence;
  const TransactionId frozen = class_of(lock_and_copy_row(PG_GETARG_OID(1)))->relfrozenxid;
  finish_heap_swap(PG_GETARG_OID(0), PG_GETARG_OID(1), false, false, false, true, frozen,
                   ReadNextMultiXactId(), persistence);
  PG_RETURN_VOID();
}

// Exchanges two relations' files in pg_class, and tells no hook. Their indexes are left as they
// are.
Datum swap_files(PG_FUNCTION_ARGS) {
  HeapTuple first = lock_and_copy_row(PG_GETARG_OID(0));
  HeapTuple second = lock_and_copy_row(PG_GETARG_OID(1));
  std::swap(class_of(first)->relfilenode, class_of(second)->relfilenode);
  std::swap(class_of(first)->relfrozenxid, class_of(second)->relfrozenxid);
  Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
  CatalogTupleUpdate(catalog, &first->t_self, first);
  CatalogTupleUpdate(catalog, &second->t_self, second);
  table_close(catalog, RowExclusiveLock);
  PG_RETURN_VOID();
}

// Like a columnar one, it cannot fetch a row again for a trigger, or delete one.
Datum other_tableam_handler(FunctionCallInfo /*fcinfo*/) {
  static TableAmRoutine routine = *GetHeapamTableAmRoutine();
  routine.tuple_fetch_row_version = [](auto...) -> bool { elog(ERROR, "cannot fetch a row"); };
  routine.tuple_delete = [](auto...) -> TM_Result { elog(ERROR, "cannot delete a row"); };
  routine.relation_needs_toast_table = [](Relation) { return false; };
  // The heap's own scan refuses any other access method.
  routine.index_build_range_scan = [](Relation table, auto... rest) {
    const TableAmRoutine* own = std::exchange(table->rd_tableam, GetHeapamTableAmRoutine());
    const double rows = table->rd_tableam->index_build_range_scan(table, rest...);
    table->rd_tableam = own;
    return rows;
  };
  PG_RETURN_POINTER(&routine);
}
