// Reads the system catalogs without opening, and so without locking, the objects they describe.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv {

template <class Form>
const Form* form_of(HeapTuple tuple) {
  return reinterpret_cast<const Form*>(GETSTRUCT(tuple));
}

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

// The expression of a virtual generated column, over range table index 1. Null for other columns.
Node* virtual_column_expression(Oid relid, AttrNumber attno);

// False for a constraint that is NOT ENFORCED, or that compares periods.
bool is_enforced_equality(const FormData_pg_constraint* constraint);

inline bool is_built_in(Oid object) { return object < FirstNormalObjectId; }

}  // namespace livemv
