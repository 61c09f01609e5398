// Matches a statement, and plans what matches.
#pragma once

#include "rewrite/match/match.hpp"
#include "rewrite/plan/routes.hpp"

namespace livemv {

// The arguments of the planner.
struct PlanRequest {
  const char* text;
  int cursor_options;
  ParamListInfo parameters;
  Vector<Verdict>* verdicts = nullptr;  // for explain_rewrite; a view's last one counts
};

// Whether a search could find a substitute. `tables` are those that may have candidates.
bool is_worth_searching(const Query* statement, const List* tables, const PlanRequest& request);

struct SearchOutcome {
  List* considered = NIL;  // the relations whose change may give another outcome
  // The catalogs were in flux, or not every candidate was known, so the plan should not be kept for
  // long.
  bool provisional = false;
};

// Matches the routes' statement with the candidate views, and puts into `routes` the substitutes
// that are worth running instead of `written`. It leaves no lock behind: the gate locks the one
// that it takes.
SearchOutcome add_alternatives(Routes& routes, const PlannedStmt* written,
                               const PlanRequest& request);

// Plans one way to answer a statement.
PlannedStmt* plan_stand_in(Query* query, const PlannedStmt* written, const PlanRequest& request);

extern planner_hook_type next_planner;  // the hook that was there before ours

}  // namespace livemv
