// Moves the rows and the indexes of one materialized view to another, by editing the catalogs
// alone. The caller holds ACCESS EXCLUSIVE on both, which have one owner, tablespace and access
// method.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

// Each gets the other's heap, so neither may have an index in use or be read until its columns fit.
void exchange_heaps(Oid view, Oid other);

// The index's columns must have the same numbers in `view`.
void move_index(Oid index, Oid view, const char* name);

// Names the TOAST table for the view, once the relation that it was made for is gone.
void rename_toast(Oid view);

}  // namespace livemv
