// What constraints and types prove. Like all of analysis, it takes no lock on a table.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

// Columns that no two rows share, unless one is NULL, under the columns' own default equality.
struct UniqueKey {
  Vector<AttrNumber> columns;
  bool not_null;
  Oid constraint;  // or invalid, for a bare unique index
};

// Valid, whole and not deferrable; the primary key first, then in an order that survives a dump.
// None for a table read together with its inheritance children.
Vector<UniqueKey> unique_keys(Oid relid, bool inherit);

struct ForeignKey {
  Oid constraint;
  Oid referenced;
  Vector<AttrNumber> columns;
  Vector<AttrNumber> referenced_columns;
  Vector<Oid> operators;  // referenced = referencing
};

// Validated, enforced, not deferrable, and with their triggers enabled.
Vector<ForeignKey> foreign_keys(Oid relid, bool inherit);

bool is_not_null(Oid relid, bool inherit, AttrNumber attno);

// Whether values that the type's default equality calls equal always have the same image. Not so
// for 1.0 and 1.00, '1 day' and '24 hours', 0 and -0, or under a nondeterministic collation.
bool equal_is_identical(Oid type, int32 typmod, Oid collation);

// Whether a valid, whole index on the table starts with this column.
bool has_index_on(Oid relid, AttrNumber attno);

}  // namespace livemv
