// A maintained table is a live view whose rows are a plain table's. A table has no rule, so its
// query is that of its holder: a side relation that is always empty.
//
// The holder alone among side relations is marked as populated. pg_dump therefore ends a restore
// with a REFRESH of it, which brings the table back to life as it does a materialized view.
#pragma once

#include "analysis/definition/definition.hpp"
#include "catalog/options.hpp"

namespace livemv {

constexpr const char* holder_label = "definition";

// The relation whose rule defines a view or table: a materialized view is its own. Invalid for a
// table that is not maintained, or whose holder is missing.
Oid holder_of(Oid relid);
// Invalid unless the relation is a maintained table's holder.
Oid table_held_by(Oid relid);
// The table for a holder, and any other relation for itself.
Oid defined_by(Oid relid);

// Of a materialized view, or of a maintained table in that table's own shape.
Query* stated_query(Oid relid);
Definition* analyze_view(Oid relid);

// The same for a query that is to become its definition. Names in functions' bodies are resolved by
// the search_path that is pinned for it, or that would be.
Definition* analyze_view(Oid relid, Query* stated);

// Gives the table a new holder. `query` has been through order_for_table.
void store_table_query(Oid table, uint64 id, Query* query);
// Completes a holder that was restored: it is populated, and is dropped with its table.
void activate_holder(Oid table);

// Whether another extension keeps the table's rows outside its heap, which is where folds write.
bool is_kept_elsewhere(Oid table);

// Raises an error unless this kind of table can be maintained.
void require_maintainable(Oid table);

// Whether the table has a trigger of a user's, or a constraint that its flattened query could
// break. A null query could break any.
bool has_constraints_or_triggers(Oid table, const Query* query,
                                 const std::optional<Freezing>& freezing);

}  // namespace livemv
