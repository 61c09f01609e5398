// Finds, creates and drops database objects, the same way on every server version.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/nodes.hpp"

namespace livemv {

struct CatalogKey {
  AttrNumber column;
  Oid value;
};

// Visits the rows of a catalog that match up to three OID columns, which lead the index.
void scan_catalog(Oid catalog, Oid index, std::initializer_list<CatalogKey> keys,
                  FunctionRef<void(HeapTuple row, TupleDesc columns)> visit);

bool has_row(Oid catalog, Oid index, std::initializer_list<CatalogKey> keys);

// Like scan_catalog, for a visitor that needs only the row's fixed part.
template <class Row>
void scan_rows(Oid catalog, Oid index, std::initializer_list<CatalogKey> keys,
               FunctionRef<void(const Row&)> visit) {
  scan_catalog(catalog, index, keys, [&](HeapTuple row, TupleDesc) {
    visit(*reinterpret_cast<const Row*>(GETSTRUCT(row)));
  });
}

// Visits the rows of a catalog that initdb did not make. The index is on their OID.
void scan_user_objects(Oid catalog, Oid index,
                       FunctionRef<void(HeapTuple row, TupleDesc columns)> visit);

// Visits the relations, of any schema, whose names begin with `prefix`.
void scan_relations_named(const char* prefix, FunctionRef<void(const FormData_pg_class&)> visit);

// A copy of the relation's row, or none if it is gone. Takes no lock.
std::optional<FormData_pg_class> relation_row(Oid relid);

// Quoted and qualified, or the OID if the relation is gone.
const char* qualified_name(Oid relid);

// Runs `work` as `role`, in a restricted operation.
void as_role(Oid role, FunctionRef<void()> work);

// Runs `work` in a subtransaction in which no lock is waited for longer than `timeout`. Returns
// false, having undone it, if one would have been.
bool within_lock_timeout(const char* timeout, FunctionRef<void()> work);

// Runs `work` with an active snapshot, which there may not be while a transaction commits.
void with_snapshot(FunctionRef<void()> work);

// Creates an index from a statement whose expressions are already analyzed. Checks no rights.
Oid define_index(Oid relid, IndexStmt* statement);

// Makes a trigger fire whatever session_replication_role says.
void enable_trigger_always(Oid table, const char* name);

// Drops an object as part of another command: no event trigger fires.
void drop_object(Oid catalog, Oid object, DropBehavior behavior = DROP_RESTRICT);

// The schemas that names resolve in now, with the temporary one moved to where it hides nothing.
const char* safe_search_path();

}  // namespace livemv
