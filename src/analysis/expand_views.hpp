#pragma once

#include "analysis/definition.hpp"

namespace livemv {

// A view's or a materialized view's query, as its rule stores it.
Query* stored_query(Oid view);

// A copy of the definition's `stated` query with its plain views expanded, as the rewriter would,
// but with no lock. Fills in `relations` and `denied`, and `refusal` for a policy, a cycle or a
// limit.
Query* expand_views(Oid view, Definition& definition);

}  // namespace livemv
