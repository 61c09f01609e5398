#pragma once

#include "analysis/definition/definition.hpp"

namespace livemv {

// A view's or a materialized view's query, as its rule stores it.
Query* stored_query(Oid view);

struct Expansion {
  Query* query;
  bool has_union;
};

// A copy of the definition's `stated` query with its plain views expanded, as the rewriter would,
// but with no lock. Fills in `relations`, `inlined` and `denied`, and `refusal` for a policy, a
// cycle or a limit.
Expansion expand_views(Oid view, Definition& definition, Calls calls);

// The same for a part of a definition that was not refused, but a union stays a relation entry.
Query* expand_all_but_unions(Oid view, const Query* query);

}  // namespace livemv
