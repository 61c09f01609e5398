// A term is a linear query that reads deltas in the place of some of its leaves.
#pragma once

#include "maintain/evaluation.hpp"

namespace livemv {

struct ChangedLeaf {
  int rtindex;
  NamedDelta delta;
};

// A copy of the query in which these leaves read their deltas, and the others their inputs.
Query* with_deltas(Evaluation& evaluation, const Query* query, Moment moment,
                   std::span<const ChangedLeaf> leaves);

// The last column of an entry that reads a delta.
Var* weight_of(const Query* query, int rtindex);

// Runs a term whose first `width` outputs are followed by the weight in each delta. A row's weight
// is their product, and has the other sign if their number is even.
void run_weighted(Evaluation& evaluation, KeptPlan plan, std::span<const NamedDelta> deltas,
                  int width, RowSink sink);

// How a linear query's result changes, in at most three terms for each item of its FROM.
void wide_join_change(Evaluation& evaluation, const Query* query,
                      const Vector<ChangedLeaf>& changed, RowSink sink);
// Whether it must be taken in that way once an optional stage has changed beside another leaf.
bool may_fail_on_padded_rows(Evaluation& evaluation, const Query* query);

}  // namespace livemv
