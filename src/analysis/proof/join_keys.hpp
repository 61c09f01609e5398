// What keys prove about the joins of a block. Each proof notes its constraints in the scope.
#pragma once

#include "analysis/form/block.hpp"
#include "analysis/proof/keys.hpp"

namespace livemv {

// Adds to `found` each of `tables` that `follows` from those found so far, until none does. This is
// how one row of a table is shown to determine one row of others, key by key.
void add_while_found(Relids& found, Relids tables, FunctionRef<bool(int table)> follows);

// Whether a unique key of the table, with no NULL in it, has only columns that are `known`.
bool is_identified(Scope& scope, const Facts& facts, int table, FunctionRef<bool(Var*)> known);

// Whether an optional group joins at most one row to each row before it.
bool joins_at_most_one(Scope& scope, const JoinGroup& optional);

// A join along a foreign key: it finds exactly one row, unless a referencing column is NULL.
struct Lookup {
  List* referencing = NIL;
  List* referenced = NIL;
  List* conditions = NIL;  // those that say so and nothing else

  // Returns an IS NOT NULL test for each referencing column that may be NULL under these facts.
  List* not_null_tests(const Facts& facts) const;
};

// How `conditions` look up `table` from one of `children`, if they do.
std::optional<Lookup> find_lookup(Scope& scope, int table, Relids children, const List* conditions);

// Whether `conditions` themselves equate each column of the child's key with the parent's column.
bool joins_by(Scope& scope, const ForeignKey& key, int child, int parent, const List* conditions);

// The conditions under which an optional group that is nothing but a lookup finds its row.
std::optional<List*> presence_conditions(Scope& scope, const JoinGroup& optional, Relids before);

}  // namespace livemv
