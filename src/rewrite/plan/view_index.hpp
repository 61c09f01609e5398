#pragma once

#include "catalog/candidates.hpp"
#include "rewrite/match/match.hpp"

namespace livemv {

// The matcher's index over a candidate set, built on first use. A view that cannot be indexed is
// left out with a WARNING. Null for a query that building the index has itself caused.
const ViewIndex* index_of(const CandidateSet& set);

// Why the view cannot be a candidate, or null if it can.
const char* analysis_failure(const LiveView& view);

void warn_of_removal(const LiveView& view, const char* failure);

}  // namespace livemv
