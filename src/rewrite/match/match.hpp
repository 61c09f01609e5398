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

// An index over some views: the filter tree. It copies what it needs, so it outlives the LiveView
// entries, and lives in the memory context in which it was built.
struct ViewIndex;
// Adds the views to `index`, or to a new one. An index is of no use after an error.
ViewIndex* build_view_index(std::span<const LiveView* const> views, ViewIndex* index = nullptr);

// The steps (pg/steps.hpp) that a statement may spend on its views.
struct Budget {
  int64 search;  // on matching
  int64 total;   // on matching, and on planning the matches
  int64 spare;   // once it has spent these, it no longer tries to better a match that it has
  int64 spent = 0;
  bool has_ended_search = false;  // something was left untried

  // For `force`, the advisor and the reasons of explain_rewrite. No other budget is larger.
  static Budget largest();
};

inline constexpr const char* out_of_budget = "the planning budget ended the search";

// The OID for a view that does not exist. A substitute reads it as a tuplestore with no rows.
inline constexpr Oid imagined_view = FirstNormalObjectId - 1;

struct MatchRequest {
  const Query* statement;  // as the planner receives it; left untouched
  const ViewIndex* index;
  // Asked only of a view that is about to be used, before anything of the view's is evaluated.
  // Returns why it cannot be used here, or null.
  FunctionRef<const char*(Oid view)> objection;
  Vector<Verdict>* verdicts = nullptr;  // when set, gets one for every view on the query's tables
  Budget* budget = nullptr;             // or else the largest
  // Whether a view that matches cannot be read for now, so that the search should go on.
  bool (*is_stale)(Oid view) = [](Oid) { return false; };
};

// False if no view can match. It copies nothing.
bool may_have_substitutes(const Query* statement, const ViewIndex& index);

// A bounded number of alternatives, the most promising first, for the planner's costs to choose
// among.
Vector<Substitute> find_substitutes(const MatchRequest& request);

}  // namespace livemv
