// Relations and indexes that livemv keeps beside a live view. A side relation is an unpopulated
// materialized view that only the view's owner can read. It is found by the view's id and a label.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// Returns invalid if the view has no such side relation. A label has at most 30 characters.
Oid find_side_relation(const LiveView& view, const char* label);

// The new relation is empty, has a TOAST table if it needs one, and is never truncated by VACUUM.
// Making or dropping one outdates the view's LiveView entry.
Oid create_side_relation(const LiveView& view, const char* label, TupleDesc columns,
                         Query* rule = nullptr);

// Drops every side relation, and every labelled index on the view itself, that `keep` rejects.
// Returns whether there was any. Dropping an index would block the view's readers, so one stays
// until the caller holds ACCESS EXCLUSIVE anyway, as in a swap.
bool drop_side_objects(const LiveView& view, FunctionRef<bool(const char* label)> keep);

// Side relations may hold whole rows of a table, and do not keep it from being altered.
// table_of_rows returns that table, if the type is that of its rows or of arrays of them.
Oid table_of_rows(Oid type);
void drop_side_relations_holding(Oid table);

// An index on the view or on one of its side relations. Its label is unique within the view.
// `keys` are Vars or expressions over range table entry 1, or IndexElems that give those an order.
Oid find_side_index(const LiveView& view, Oid relid, const char* label);
Oid create_side_index(const LiveView& view, Oid relid, const char* label, const char* method,
                      const List* keys);

// The side relations that are named for this id, whoever owns them.
Vector<Oid> side_relations_of(uint64 id);

// Drops what a view that is gone, or no longer live, has left: its side relations, and its indexes
// if it still exists.
void drop_remains(Oid view, uint64 id, Oid owner);

// Makes side relations as create_side_relation would for this owner, after a restore or a change of
// owner: above all, with no grants.
void secure_side_relations(uint64 id, Oid owner);

// A shard view is a live view in the schema livemv_store: see shards/README.md. Citus drops shards
// through several connections of one transaction, so one that goes with its shard must wait for no
// lock on another table.
constexpr std::string_view shard_view_name = "livemv_shard_";
bool is_shard_view(Oid relid);

// Whether a side relation or one of our indexes has this OID. If so, the live view that it serves,
// which is invalid if there is none.
std::optional<Oid> view_served_by(Oid relid);

}  // namespace livemv
