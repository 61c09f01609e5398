// Whether the foreign keys among a view's sources really hold.
//
// A validated key can still be broken, by a replica's writes or with its triggers disabled. A
// transaction that may have done so leaves an `unchecked` entry in the journal, as it would a
// marker. A recomputation takes those away if it finds no row without its parent.
#pragma once

#include "analysis/definition/definition.hpp"
#include "analysis/proof/keys.hpp"

namespace livemv {

struct SourceKey {
  // `child` and `parent` are positions among the definition's sources.
  int child;
  int parent;
  ForeignKey key;
};

Vector<SourceKey> keys_among_sources(const Definition& definition);

// Returns a hash that tells one set of keys from another.
int32 stamp_of(const Vector<SourceKey>& keys);

// Gives the rows that break the key.
Query* orphans_query(const Definition& definition, const SourceKey& reference);

// Whether this transaction has written, and keeps one snapshot. Its keys were checked against other
// transactions' latest rows, which that snapshot may not see.
bool own_writes_may_break_keys();

}  // namespace livemv
