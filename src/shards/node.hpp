// What a Citus node keeps for a sharded view: a live view for each fragment whose shards it has,
// and a copy of the view for its readers by name. The calls are for a role that has the owner's
// rights.
#pragma once

#include "catalog/options.hpp"
#include "pg/nodes.hpp"
#include "shards/readers.hpp"

namespace livemv {

// All that a node is told of a view.
struct ShardedView {
  const char* enrollment;  // encoded
  const char* owner;
  const char* schema;
  const char* name;
  const char* definition;
  Readers readers;
  Vector<const char*> fragments;

  // Of all that a copy must be made anew for, which is not its readers or the fragments.
  uint64 hash() const;
};

// What the names of a view's shard views start with, schema included.
const char* shard_view_prefix(uint64 id);

// Makes what is missing, and drops what is not wanted. Returns the shard views that it made. They
// have no triggers yet, so this waits for no writer, and a refresh or the worker brings them up.
Vector<Oid> keep_on_node(const ShardedView& view);

// Takes away the rights that the view's copy should not have, and if `grants`, adds those it
// should.
void share_on_node(uint64 id, const Readers& readers, bool grants);

// Drops what is kept for these views, or for all others.
void drop_on_node(const Set<uint64>& ids, bool others);

// Drops what stands in the way of a command that the coordinator has accepted for a Citus table.
void make_way_for(const AlterTableStmt& command);

}  // namespace livemv
