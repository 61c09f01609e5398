// The statement as written is always planned, so a view can save only its execution. The search and
// the planning of its matches may together take about as long as that is expected to, so a
// statement that gains nothing by them takes at most about twice its time.
//
// Most of a budget is for finding one match. Bettering it gets a small part, which grows slowly:
// the second best view seldom wins, and a wide join is dear to plan again. There is a second, wider
// search only if the planner finds that the first has not halved the cost.
//
// All the figures are steps and estimates, so a statement gets the same plan on any machine.
#include "rewrite/plan/budget.hpp"

#include "catalog/settings.hpp"
#include "pg/catalogs.hpp"
#include "pg/steps.hpp"
#include "rewrite/plan/statement.hpp"

namespace livemv {
namespace {

constexpr int64 relation_steps = 15 * microsecond;
constexpr int64 join_steps = 4 * microsecond;
// The planner copies and walks a subquery again for each level around it.
constexpr int64 nesting_steps = 8 * microsecond;

// A unit of cost, where pages are cached. Those of an index scan are priced as if they were not.
constexpr double scan_steps_per_cost = 4 * microsecond;
constexpr double index_steps_per_cost = 0.5 * microsecond;
// A lookup through indexes that costs less is done before a view could be matched and planned.
constexpr Cost cheapest_lookup = 100;
// Any other statement may try for one simple rewrite, which takes about as long as parsing it,
// planning it and starting its executor.
constexpr int64 least_steps = 150 * microsecond;
constexpr int generic_executions = 20;

constexpr int64 steps_to_analyze_view = 150 * microsecond;
constexpr int64 steps_to_list_view = 10 * microsecond;
constexpr int64 free_view_steps = 50 * steps_to_analyze_view;  // for each table

int64 planner_steps = 0;
int64 saved_for_views = 0;

bool only_looks_up(const Plan* plan);

bool only_look_up(const List* plans) {
  for (const Plan* plan : each<Plan>(plans)) {
    if (!only_looks_up(plan)) return false;
  }
  return true;
}

// Whether it reads relations through their indexes alone.
bool only_looks_up(const Plan* plan) {
  check_stack_depth();
  if (plan == nullptr) return true;
  switch (nodeTag(plan)) {
    case T_SeqScan:
    case T_SampleScan:
    case T_ForeignScan:
    case T_CustomScan:
      return false;
    case T_Append:
      return only_look_up(reinterpret_cast<const Append*>(plan)->appendplans);
    case T_MergeAppend:
      return only_look_up(reinterpret_cast<const MergeAppend*>(plan)->mergeplans);
    case T_SubqueryScan:
      return only_looks_up(reinterpret_cast<const SubqueryScan*>(plan)->subplan);
    default:
      return only_looks_up(plan->lefttree) && only_looks_up(plan->righttree);
  }
}

bool is_lookup(const WrittenPlan& written) {
  return only_looks_up(written.plan->planTree) && only_look_up(written.plan->subplans);
}

Cost cost_of_executions(const WrittenPlan& written) {
  return written.cost * (written.is_generic ? generic_executions : 1);
}

// The planner charges as much for a page with no rows as for a full one, but it takes next to no
// time. Returns the share of the tables' cost that is not for such pages.
double share_of_full_pages(const PlannedStmt* plan) {
  constexpr double rows_of_full_page = 20;
  double all = 1;
  double full = 1;
  for (const RangeTblEntry* entry : each<RangeTblEntry>(plan->rtable)) {
    const auto table = entry->rtekind == RTE_RELATION ? relation_row(entry->relid) : std::nullopt;
    if (!table || table->reltuples < 0 || table->relkind == RELKIND_PARTITIONED_TABLE) continue;
    all += table->relpages;
    full += std::min<double>(table->relpages, table->reltuples / rows_of_full_page);
  }
  return std::max(full / all, 0.05);
}

int64 execution_steps(const WrittenPlan& written) {
  const double rate = is_lookup(written) ? index_steps_per_cost
                                         : scan_steps_per_cost * share_of_full_pages(written.plan);
  return static_cast<int64>(std::min(cost_of_executions(written) * rate, 1e15));
}

double count_relations(const Query* query) {
  double count = 0;
  for_each_entry(
      query, [&](const RangeTblEntry* entry) { count += entry->rtekind == RTE_RELATION ? 1 : 0; });
  return std::max(count, 1.0);
}

int64 steps_for_nesting(const Query* query) {
  int64 levels = 0;
  any_node(query, [&](Node* node, int depth) {
    levels += IsA(node, SubLink) ? depth : 0;
    return false;
  });
  return levels * nesting_steps;
}

}  // namespace

void count_planned_relation() { planner_steps += relation_steps; }

void count_planned_join() { planner_steps += join_steps; }

int64 count_planning(FunctionRef<void()> work) {
  const int64 before = planner_steps;
  work();
  return planner_steps - before;
}

std::optional<Budget> budget_for(const WrittenPlan& written) {
  const Budget largest = Budget::largest();
  if (settings::rewrite() == settings::Rewrite::force) return largest;
  if (cost_of_executions(written) < cheapest_lookup && is_lookup(written)) return std::nullopt;

  const int64 execution = execution_steps(written);
  const int64 least = least_steps * (written.is_generic ? 4 : 1);
  // The estimate may be too low, and a statement that is dear to plan can allow for that.
  const int64 margin = std::min(written.planning / 2, 4 * execution);
  const int64 total = least + margin + execution;
  const int64 spare = std::max(least, std::min(execution / 4, (2 * least) + (execution / 512)));
  return Budget{std::min(least + ((margin + execution) / 2), largest.search), total, spare};
}

Budget budget_for_second_search(const WrittenPlan& written, const Budget& first) {
  const int64 wanted =
      std::max(written.planning / 3, std::min(execution_steps(written), 2000 * microsecond));
  const int64 steps = std::min(wanted, first.total - first.spent);
  return {steps, steps, steps};
}

int64 planning_steps_of(const Query* substitute, const Query* statement,
                        const WrittenPlan& written) {
  const double share = count_relations(substitute) / count_relations(statement);
  return static_cast<int64>(static_cast<double>(written.planning) * share * std::min(share, 1.0)) +
         steps_for_nesting(substitute);
}

bool can_afford_views(int count, bool were_analyzed, const Budget& budget) {
  constexpr int later_statements = 10;  // that are taken to gain by this one's work
  const int64 price =
      (count * (were_analyzed ? steps_to_list_view : steps_to_analyze_view)) - free_view_steps;
  if (price / later_statements <= budget.total) return true;
  saved_for_views += budget.total;
  if (saved_for_views < price) return false;
  saved_for_views -= price;
  return true;
}

}  // namespace livemv
