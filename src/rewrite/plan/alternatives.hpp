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

struct Matches {
  Vector<Substitute> substitutes;
  List* waiting = NIL;     // as in Routes
  List* considered = NIL;  // the relations whose change may give another outcome
  Stamp stamp = 0;
  bool provisional = false;  // the catalogs were in flux, so the plan should not be kept for long
};

// Finds the statement's substitutes among the candidate views. It leaves no lock behind.
Matches find_matches(const Query* statement, const PlanRequest& request);

// Puts into `routes` the substitutes that are worth running instead of `written`. It leaves no lock
// behind either: the gate locks the one that it takes.
void plan_alternatives(Routes& routes, const Matches& matches, const PlannedStmt* written,
                       const PlanRequest& request);

// Plans one way to answer a statement.
PlannedStmt* plan_stand_in(Query* query, const PlannedStmt* written, const PlanRequest& request);

extern planner_hook_type next_planner;  // the hook that was there before ours

}  // namespace livemv
