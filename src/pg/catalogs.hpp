// Reads the system catalogs without opening, and so without locking, the objects they describe.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv {

template <class Form>
const Form* form_of(HeapTuple tuple) {
  return reinterpret_cast<const Form*>(GETSTRUCT(tuple));
}

struct CatalogKey {
  AttrNumber column;
  Oid value;
};

// Visits the rows of a catalog that match up to three OID columns, which lead the index.
void scan_catalog(Oid catalog, Oid index, std::initializer_list<CatalogKey> keys,
                  FunctionRef<void(HeapTuple row, TupleDesc columns)> visit);

bool has_row(Oid catalog, Oid index, std::initializer_list<CatalogKey> keys);

// Writes those rows again as `edit` leaves their fixed parts, or deletes those for which it returns
// false. Rows may exchange their keys.
void edit_rows(Oid catalog, Oid index, std::initializer_list<CatalogKey> keys,
               FunctionRef<bool(void* row)> edit);

template <class Row>
void edit_rows(Oid catalog, Oid index, std::initializer_list<CatalogKey> keys,
               FunctionRef<bool(Row&)> edit) {
  edit_rows(catalog, index, keys, [&](void* row) { return edit(*static_cast<Row*>(row)); });
}

// Like scan_catalog, for a visitor that needs only the row's fixed part.
template <class Row>
void scan_rows(Oid catalog, Oid index, std::initializer_list<CatalogKey> keys,
               FunctionRef<void(const Row&)> visit) {
  scan_catalog(catalog, index, keys, [&](HeapTuple row, TupleDesc) { visit(*form_of<Row>(row)); });
}

// Visits the rows of a catalog that initdb did not make. The index is on their OID.
void scan_user_objects(Oid catalog, Oid index,
                       FunctionRef<void(HeapTuple row, TupleDesc columns)> visit);

// Visits the relations, of any schema, whose names begin with `prefix`.
void scan_relations_named(const char* prefix, FunctionRef<void(const FormData_pg_class&)> visit);

// A copy of the relation's row, or none if it is gone. Takes no lock.
std::optional<FormData_pg_class> relation_row(Oid relid);

// The same for a relation that a user has named: it is their error if there is none.
FormData_pg_class require_relation(Oid relid);

// Whether a table access method is the heap's, under any name.
bool is_heap_method(Oid method);

// Quoted and qualified, or the OID if the relation is gone.
const char* qualified_name(Oid relid);

// A copy of a row from a catalog cache with one OID key, or null.
HeapTuple cached_row(int cache, Oid key);

// The same for a row that must exist.
HeapTuple required_row(int cache, Oid key);

// A text column of a cached row, or null.
char* text_column(int cache, HeapTuple row, AttrNumber column);

// Copies of a catalog's rows that have `key` in `column`, with which `index` starts.
Vector<HeapTuple> rows_with(Oid catalog, Oid index, AttrNumber column, Oid key);

// A relation's user columns in order, dropped ones included.
Vector<const FormData_pg_attribute*> columns_of_relation(Oid relid);

// Whether a column's NOT NULL holds for the rows that it already had.
bool has_valid_not_null(Oid relid, AttrNumber attno);

// A column's default or generation expression, or null.
Node* column_default(Oid relid, AttrNumber attno);

// The expression of a virtual generated column, over range table index 1. Null for other columns.
Node* virtual_column_expression(Oid relid, AttrNumber attno);

// False for a constraint that is NOT ENFORCED, or that compares periods.
bool is_enforced_equality(const FormData_pg_constraint* constraint);

// A table of the extension, or invalid. Where that is not installed, anybody may have made a table
// of this name.
Oid own_table(const char* name);

inline bool is_built_in(Oid object) { return object < FirstNormalObjectId; }

// What is left of a type inside its domains and arrays.
inline Oid innermost_type(Oid type) {
  type = getBaseType(type);
  while (OidIsValid(get_element_type(type))) type = getBaseType(get_element_type(type));
  return type;
}

}  // namespace livemv
