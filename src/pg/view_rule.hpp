// Makes plain views from query trees, the same way on every server version.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// SELECT outputs FROM relation, with the record of needed rights that the parser would give it.
// `outputs` are target entries, whose Vars have range table index 1. The caller holds a lock.
Query* select_with_rights(Oid relid, List* outputs);

// Creates a view with these ColumnDefs, as the current user. It has no rule yet.
Oid define_view(RangeVar* name, List* columns);

// Creates a materialized view that is empty, and counts as populated. Checks no rights. If `model`
// is valid, the new view is stored as that one is.
Oid define_materialized_view(const char* name, Oid schema, Oid owner, const Query* query,
                             Oid model = InvalidOid);

void mark_populated(Oid view);

void add_view_columns(Oid view, const List* columns);

// A view's stored query as it was before it became a rule, so that another view can have it.
Query* without_rule_entries(Query* stored);

// Gives the view its rule, or replaces it.
void store_view_rule(Oid view, Query* query);

}  // namespace livemv
