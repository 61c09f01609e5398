// What a statement may spend on its views, and what planning costs in those terms.
#pragma once

#include "pg/function_ref.hpp"
#include "rewrite/match/match.hpp"

namespace livemv {

// For the planner's hooks, through which its work is counted in steps.
void count_planned_relation();
void count_planned_join();

// Returns the steps that the planner took inside `work`.
int64 count_planning(FunctionRef<void()> work);

// What is known of the statement as written.
struct WrittenPlan {
  const PlannedStmt* plan;
  Cost cost;
  int64 planning;   // in steps
  bool is_generic;  // it has parameters and no values for them, and so is made to run many times
};

// None if no search could pay for itself.
std::optional<Budget> budget_for(const WrittenPlan& written);

// For a search that was cut short, and whose matches save little or nothing.
Budget budget_for_second_search(const WrittenPlan& written, const Budget& first);

// A guess at the steps that planning a substitute will take.
int64 planning_steps_of(const Query* substitute, const Query* statement,
                        const WrittenPlan& written);

// Whether the statement may have `count` views analyzed, or only listed if they have been analyzed
// before. The connection keeps them, so statements that are refused save up for a later one.
bool can_afford_views(int count, bool were_analyzed, const Budget& budget);

}  // namespace livemv
