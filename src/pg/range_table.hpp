// Reads and edits a range table, the same way on every server version.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

inline constexpr bool has_virtual_columns = PG_VERSION_NUM >= 180000;

// Whether the whole row of a join that an outer join nulls is NULL, and not a row of NULLs.
inline constexpr bool nulls_whole_joins = PG_VERSION_NUM >= 160000;

// Appends entries of `source` to the range table of `target`, with their permission records.
void move_entries(Query* target, const Query* source, const List* entries);

// The columns on which a relation entry needs SELECT, less FirstLowInvalidHeapAttributeNumber.
const Bitmapset* selected_columns(const Query* query, const RangeTblEntry* entry);
void set_selected_columns(const Query* query, RangeTblEntry* entry, Bitmapset* columns);

// Names the role whose rights, policies and user mappings apply to a relation entry.
void set_reader(const Query* query, RangeTblEntry* entry, Oid role);

// Forgets the permission records that a query keeps apart from its entries.
void forget_permissions(Query* query);

// Whether the query, or a subquery of it, reads such a column of an entry. 0 is the whole row.
bool reads_column(const Query* query, int rtindex, FunctionRef<bool(AttrNumber)> is_wanted);

// Turns an entry for a plain view or a CTE, or for a table that moves down, into a subquery.
void make_subquery(RangeTblEntry* entry, Query* subquery);

// Has a query take a relation's rows from `rows`, which has its columns, dropped ones included.
// The relation's policies still apply. The right to read it is the caller's to check.
void read_subquery_instead(Query* query, int rtindex, Query* rows);

// Adds the entry that a JoinExpr needs, with no columns, and returns its index.
int add_join_entry(Query* query, JoinType type);

// What the Vars of a grouping entry stand for. NIL for any other entry.
List* group_expressions(const RangeTblEntry* entry);

// Forgets the grouping entry, to which no Var refers any more.
void forget_group_entry(Query* query);

// Removes what records how a Var was spelled, and which outer joins null it.
void clear_marks(Var* var);

// The rows of a VALUES entry. Citus keeps numbers of its own in that field of other entries.
List* values_of(const RangeTblEntry* entry);

}  // namespace livemv
