// Gives a materialized view a new definition, while the objects that depend on it stay.
#pragma once

#include "analysis/definition/definition.hpp"

namespace livemv {

void redefine(Oid view, const char* text);

// The steps that redefine_concurrently shares.

// Checks rights, and takes a lock that keeps DDL away. A stronger one would stop a reader that goes
// on to refresh the view.
void lock_own_definition(Oid view);

// Raises an error if the view cannot have the query. Returns its analysis if the view is live.
const Definition* check_new_query(Oid view, Query* query);

// `read_before` is what tables_read_by gave for the old definition.
void follow_redefinition(Oid view, Set<Oid> read_before);

}  // namespace livemv
