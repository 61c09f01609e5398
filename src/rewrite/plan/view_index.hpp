#pragma once

#include "catalog/candidates.hpp"
#include "rewrite/match/match.hpp"

namespace livemv {

// The matcher's index over a candidate set, brought up to date with its members. A view that cannot
// be indexed is left out with a WARNING. Null for a query that building the index has itself
// caused.
const ViewIndex* index_of(CandidateSet& set);

// The same, with every candidate on the statement's tables.
const ViewIndex* complete_index_for(const Query* statement);

// The tables of a statement that a candidate may read.
List* tables_with_candidates(const Query* statement);

// Why the view cannot be a candidate, or null if it can.
const char* analysis_failure(const LiveView& view);

void warn_of_removal(const LiveView& view, const char* failure);

}  // namespace livemv
