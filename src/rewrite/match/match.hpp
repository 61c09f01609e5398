// Finds the ways to answer a statement from live views. It knows nothing of hooks, plans or
// freshness.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// The statement, with one or more of its blocks read from views. Each view appears as an ordinary
// relation entry.
struct Substitute {
  Query* query;             // gives the same rows, spellings and column types; not yet sealed
  Vector<Oid> views;        // those that it reads
  Vector<Oid> relied_on;    // relations whose constraints the proof used
  Vector<Oid> key_checked;  // relations on which a foreign key's check must not be still to fire
};

// Why a view was or was not used, for explain_rewrite.
struct Verdict {
  Oid view;
  bool matched;
  const char* reason;  // names the column, predicate or table
};

// An immutable index over some views: the filter tree. It copies what it needs, so it
// outlives the LiveView entries, and lives in the memory context in which it was built.
struct ViewIndex;
ViewIndex* build_view_index(std::span<const LiveView* const> views);

// The OID for a view that does not exist. A substitute reads it as a tuplestore with no rows.
inline constexpr Oid imagined_view = FirstNormalObjectId - 1;

struct MatchRequest {
  const Query* statement;  // as the planner receives it; left untouched
  const ViewIndex* index;
  // Asked only of a view that is about to be used, before anything of the view's is evaluated.
  // Returns why it cannot be used here, or null.
  FunctionRef<const char*(Oid view)> objection;
  Vector<Verdict>* verdicts = nullptr;  // when set, gets one for every view on the query's tables
};

// A bounded number of alternatives, the most promising first, for the planner's costs to choose
// among. Very cheap when no view can match.
Vector<Substitute> find_substitutes(const MatchRequest& request);

}  // namespace livemv
