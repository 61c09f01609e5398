// A view's query as text, and back.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv {

// Analyzes one SELECT, and refuses what CREATE MATERIALIZED VIEW would, bar temporary relations.
Query* parse_view_query(const char* text);

// Runs `work` under fixed settings, with only pg_catalog on the search_path. SQL that is printed
// there means the same when it is parsed there, whichever connection does either.
void with_fixed_syntax(FunctionRef<void()> work);

// These two work under the fixed syntax, and as `owner`, since parsing runs input functions. The
// text leaves out the casts that the parser added, so that it chooses them anew for new types.
const char* portable_text(const Query* query, Oid owner);
Query* parse_portable_text(const char* text, Oid owner);

// The relations that a query names, at any level.
Vector<Oid> relations_in(const Query* query);

}  // namespace livemv
