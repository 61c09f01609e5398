// Finds the ways to answer a statement from views. Here is one query, step by step.
// `sale.product` is NOT NULL, and has a foreign key.
//
//   view   SELECT s.store, s.product, count(*) AS n, sum(s.qty) AS units
//          FROM sale s JOIN product p ON p.id = s.product
//          WHERE s.store < 100 GROUP BY s.store, s.product
//   query  SELECT t.city, sum(s.qty) FROM sale s JOIN store t ON t.id = s.store
//          WHERE s.store BETWEEN 10 AND 20 GROUP BY t.city
//
//  1. filter_tree.cpp keeps the view, because it reads `sale` and the query groups. Most statements
//     end here, with no view and no copy made.
//  2. This file flattens the statement and visits each level, which forms.cpp makes into a block
//     (analysis/form/block.hpp). sieve.cpp finds that the view has `store` and sums up `qty`, and
//     that a key may drop `product`. level.cpp then asks the caller whether it objects to the view.
//  3. pairing.cpp pairs the view's `sale` with the query's. The view now "covers" that table. Its
//     `product` has no partner, and the query's `store` will be joined on top.
//  4. unpaired.cpp drops `product` from the view: by the foreign key, each sale joins exactly one.
//     The match now relies on that key, and says so in `relied_on` and `key_checked`.
//  5. joins.cpp checks that both have the same outer joins among the covered tables (here none),
//     and puts the view in their place: FROM view, store t.
//  6. policies.cpp gathers the reader's row-level policies on `sale`, for step 8 to apply.
//  7. substitute.cpp starts a draft for each way to read the view. layout.cpp finds one, in which
//     `store` and `product` are keys, and `n` and `units` sum up a group.
//  8. conditions.cpp proves that BETWEEN 10 AND 20 implies the view's `store < 100`. It then has
//     translator.cpp write the query's conditions over the stored columns.
//  9. aggregates.cpp finds that a city has many stored rows, so the query must still group, and
//     rolls sum(s.qty) up from `units`. outputs.cpp rewrites the keys, HAVING and the outputs:
//
//          SELECT t.city, sum(v.units)::bigint FROM view v, store t
//          WHERE t.id = v.store AND v.store >= 10 AND v.store <= 20 GROUP BY t.city
//
// 10. This file looks at the result again, since `store` may have a view too, or the view may be
//     the source of another. It also tries the level as written, with only its subqueries matched.
//     The few alternatives that seem to read the least go to the planner, whose costs choose.
//
// A step that fails gives diagnosis.cpp its reason, and the search goes on. If a column is missing,
// step 7 starts again with its table joined back by a unique key. If step 8 cannot prove the view's
// conditions, a second pass has union.cpp take the missing rows from the sources. If step 3 finds
// other joins or subqueries than the view's, forms.cpp and nested.cpp offer the level in other
// forms. Every step counts its work against the statement's budget, and fails once that is spent.
#include "rewrite/match/match.hpp"

#include "analysis/form/barrier.hpp"
#include "analysis/form/flatten.hpp"
#include "catalog/settings.hpp"
#include "pg/catalogs.hpp"
#include "pg/clauses.hpp"
#include "pg/query.hpp"
#include "pg/steps.hpp"
#include "rewrite/match/forms.hpp"

namespace livemv {
namespace {

using match::Effort;
using match::Level;
using match::Rewritten;

constexpr size_t max_alternatives = 5;
constexpr size_t max_continued = 2;  // of a level's matches, how many are looked at again
constexpr int max_views_in_turn = 4;

constexpr int64 most_steps = 1000000 * microsecond;
constexpr size_t least_memory_limit = size_t{64} << 20;
constexpr int64 steps_to_copy_node = 3;

// A place in a query that holds a subquery: a FROM item, a CTE, a sublink or a set operation's arm.
struct Slot {
  Query** query;
  bool may_be_merged;  // by the planner, with the level that holds it
  bool duplicates_matter;
  bool outputs_matter;
};

void add_sublinks(const void* tree, Vector<Slot>& slots) {
  if (tree == nullptr || IsA(tree, Query)) return;
  if (SubLink* link = as<SubLink>(tree)) {
    const SubLinkType type = link->subLinkType;
    const bool is_test = type == EXISTS_SUBLINK || type == ANY_SUBLINK || type == ALL_SUBLINK;
    slots.push_back({reinterpret_cast<Query**>(&link->subselect), type == ANY_SUBLINK, !is_test,
                     type != EXISTS_SUBLINK});
  }
  walk_children(tree, [&](Node* child) { return add_sublinks(child, slots), false; });
}

void add_arms(const Query* query, const Node* node, bool duplicates_matter, Vector<Slot>& slots) {
  check_stack_depth();
  if (const auto* operation = as<SetOperationStmt>(node)) {
    const bool adds_up = operation->all && (duplicates_matter || operation->op != SETOP_UNION);
    add_arms(query, operation->larg, adds_up, slots);
    add_arms(query, operation->rarg, adds_up, slots);
  } else {
    RangeTblEntry* entry = rte_at(query, cast<RangeTblRef>(node)->rtindex);
    slots.push_back({&entry->subquery, true, duplicates_matter, true});
  }
}

Vector<Slot> slots_of(const Query* query) {
  Vector<Slot> slots;
  if (query->setOperations != nullptr) add_arms(query, query->setOperations, true, slots);
  for (RangeTblEntry* entry :
       each<RangeTblEntry>(query->setOperations == nullptr ? query->rtable : NIL)) {
    if (entry->rtekind == RTE_SUBQUERY) slots.push_back({&entry->subquery, true, true, true});
  }
  for (CommonTableExpr* cte : each<CommonTableExpr>(query->cteList)) {
    // The server expects a recursive one to stay a UNION.
    if (!cte->cterecursive)
      slots.push_back({reinterpret_cast<Query**>(&cte->ctequery), false, true, true});
  }
  add_sublinks(list_of(query->targetList, query->jointree, query->havingQual), slots);
  return slots;
}

bool condenses(const Query* query) {
  return has_grouping(query) || query->distinctClause != NIL || query->hasWindowFuncs ||
         query->setOperations != nullptr;
}

// EXISTS does not evaluate its outputs.
const Query* without_outputs(const Query* query) {
  if (condenses(query) || query->hasTargetSRFs || query->sortClause != NIL) return query;
  Query* bare = copy(query);
  bare->targetList = NIL;
  return bare;
}

Query* normal_form(const Query* statement) { return fold_constants(flatten(statement)); }

// A guess at a query's cost, from the catalog alone: its tables' rows, and one for each step.
double weight_of(const Query* query) {
  double weight = 0;
  for (const Query* level : nodes_in<Query>(query)) {
    weight += condenses(level) ? 1 : 0;
    for (const RangeTblEntry* entry : each<RangeTblEntry>(level->rtable)) {
      const auto row = entry->rtekind == RTE_RELATION ? relation_row(entry->relid) : std::nullopt;
      if (row) weight += 1 + std::max<double>(row->reltuples, 0);
    }
  }
  return weight;
}

void keep_lightest(Vector<Rewritten>& alternatives, size_t count) {
  if (alternatives.size() < 2) return;
  Vector<std::pair<double, size_t>> order;
  for (const Rewritten& alternative : alternatives)
    order.emplace_back(weight_of(alternative.query), order.size());
  std::ranges::sort(order);
  Vector<Rewritten> kept;
  for (size_t i = 0; i < std::min(count, order.size()); ++i)
    kept.push_back(alternatives[order[i].second]);
  alternatives.swap(kept);
}

class StatementMatcher {
 public:
  StatementMatcher(match::LevelMatcher& levels, const Query* statement)
      : levels_(levels), statement_(statement) {}

  // Returns the rewritings of a level, those that seem to read the least first.
  Vector<Rewritten> alternatives(const Level& level) {
    check_stack_depth();
    if (MemoryContextMemAllocated(CurrentMemoryContext, false) > memory_limit_) steps_left = -1;
    if (out_of_steps()) return {};
    Vector<Rewritten> found = list_length(level.views_used) < max_views_in_turn
                                  ? levels_.match(level)
                                  : Vector<Rewritten>();
    keep_lightest(found, max_alternatives);
    const size_t continued = std::min(found.size(), level.views_used == NIL ? max_continued : 1);
    Vector<Rewritten> by_subqueries;
    add_from_subqueries(level, by_subqueries);
    for (size_t i = 0; i < continued && (i == 0 || levels_.can_spare_steps()); ++i) {
      const List* used = lappend_oid(list_copy(level.views_used), found[i].views[0]);
      Vector<Rewritten> further =
          alternatives({found[i].query, level.duplicates_matter, used, true});
      if (further.empty()) continue;
      further[0].rest_on(found[i]);
      found.push_back(further[0]);
    }
    found.insert(found.end(), by_subqueries.begin(), by_subqueries.end());
    keep_lightest(found, max_alternatives);
    return found;
  }

 private:
  struct Searched {
    Level level;
    int64 size;
    Vector<Rewritten> found;
  };

  // A rewritten level mostly has the subqueries that it had as written. Searching them again for
  // each way to rewrite each level above them would take exponential time.
  Vector<Rewritten> alternatives_of_subquery(const Level& level) {
    const int64 size = count_nodes(level.query);
    for (const Searched& known : level.views_used != NIL
                                     ? std::span(searched_.data(), searched_.size())
                                     : std::span<Searched>()) {
      if (!can_take_steps(known.size == size ? size : 1)) return {};
      if (known.size == size && known.level.duplicates_matter == level.duplicates_matter &&
          equal(known.level.query, level.query)) {
        return known.found;
      }
    }
    Vector<Rewritten> found = alternatives(level);
    if (level.views_used == NIL) searched_.push_back({level, size, found});
    return found;
  }

  // Adds the level with only its subqueries rewritten: each by its best alternative, each by its
  // second best, and so on, and then one subquery at a time.
  void add_from_subqueries(const Level& level, Vector<Rewritten>& found) {
    Vector<Vector<Rewritten>> choices;
    size_t most = 0;
    for (const Slot& slot : slots_of(level.query)) {
      const Query* subquery = slot.outputs_matter ? *slot.query : without_outputs(*slot.query);
      choices.push_back(
          alternatives_of_subquery({subquery, slot.duplicates_matter, level.views_used}));
      most = std::max(most, choices.back().size());
    }
    // Only the best way to rewrite a level once more is kept.
    const auto wants_more = [&] { return level.views_used == NIL && levels_.can_spare_steps(); };
    for (size_t rank = 0; rank < most && (rank == 0 || wants_more()); ++rank) {
      found.push_back(with_choices(level.query, choices, rank, [](size_t) { return true; }));
    }
    const auto has_choice = [](const Vector<Rewritten>& choice) { return !choice.empty(); };
    if (std::ranges::count_if(choices, has_choice) < 2) return;
    for (size_t only = 0, added = 0; only < choices.size() && added < max_alternatives; ++only) {
      if (choices[only].empty()) continue;
      if (!wants_more()) return;
      found.push_back(
          with_choices(level.query, choices, 0, [&](size_t slot) { return slot == only; }));
      ++added;
    }
  }

  Rewritten with_choices(const Query* query, const Vector<Vector<Rewritten>>& choices, size_t rank,
                         FunctionRef<bool(size_t)> is_chosen) {
    take_steps(steps_to_copy_node * count_nodes(query));
    Rewritten result{copy(query)};
    const Vector<Slot> slots = slots_of(result.query);
    for (size_t i = 0; i < slots.size(); ++i) {
      if (choices[i].empty() || !is_chosen(i)) continue;
      const Rewritten& choice = choices[i][rank < choices[i].size() ? rank : 0];
      const bool is_barrier =
          slots[i].may_be_merged && needs_barrier(*slots[i].query, choice.query);
      *slots[i].query = is_barrier ? behind_barrier(choice.query) : copy(choice.query);
      result.rest_on(choice);
    }
    return result;
  }

  // Once a subquery is a mere scan, the planner would mix its filters with the outer conditions.
  // One of those, or an output that it tests, may fail on a stored row that the subquery drops.
  bool needs_barrier(const Query* before, const Query* after) {
    const bool was_opaque = condenses(before) || list_length(before->rtable) != 1 ||
                            rte_at(before, 1)->rtekind != RTE_RELATION;
    if (!was_opaque || !drops_rows(after)) return false;
    if (bms_overlap(risky_outputs(before), risky_outputs(after))) return true;
    if (!is_risky_) is_risky_ = has_risky_condition(statement_);
    return *is_risky_;
  }

  match::LevelMatcher& levels_;
  const Query* statement_;
  std::optional<bool> is_risky_;
  Vector<Searched> searched_;  // the subqueries of the statement as written
  size_t memory_limit_ = MemoryContextMemAllocated(CurrentMemoryContext, false) +
                         std::max(work_mem_bytes(), least_memory_limit);
};

[[maybe_unused]] bool has_same_columns(const Query* query, const Query* other) {
  const List* wanted = outputs_of(other);
  const auto name = [](const char* text) { return std::string_view(text != nullptr ? text : ""); };
  for (const TargetEntry* output : each<TargetEntry>(outputs_of(query))) {
    const auto* model = nth<TargetEntry>(wanted, output->resno - 1);
    if (!same_type(output->expr, model->expr) || name(output->resname) != name(model->resname))
      return false;
  }
  return list_length(outputs_of(query)) == list_length(wanted);
}

Effort effort_of_setting() {
  return settings::rewrite() == settings::Rewrite::force ? Effort::possible : Effort::promising;
}

}  // namespace

Budget Budget::largest() { return {most_steps, PG_INT64_MAX, PG_INT64_MAX}; }

bool may_have_substitutes(const Query* statement, const ViewIndex& index) {
  return statement->commandType != CMD_UTILITY &&
         match::has_views_for(index, statement, effort_of_setting());
}

Vector<Substitute> find_substitutes(const MatchRequest& request) {
  Vector<Substitute> substitutes;
  const Effort effort = request.verdicts != nullptr ? Effort::everything : effort_of_setting();
  if (request.statement->commandType == CMD_UTILITY ||
      !match::has_views_for(*request.index, request.statement, effort)) {
    return substitutes;
  }
  Budget largest = Budget::largest();
  Budget& budget = request.budget != nullptr ? *request.budget : largest;
  match::LevelMatcher levels(request, effort, budget);
  const Query* statement = nullptr;
  Vector<Rewritten> alternatives;
  const uint64 refused_before = steps_refused;
  budget.spent = with_step_limit(budget.search, [&] {
    if (can_take_steps(2 * steps_to_copy_node * count_nodes(request.statement)))
      statement = normal_form(request.statement);
    alternatives = StatementMatcher(levels, statement).alternatives({statement});
    budget.has_ended_search |= out_of_steps() || steps_refused != refused_before;
  });
  budget.spent = std::min(budget.spent, budget.search);

  for (const Rewritten& found : alternatives) {
    Query* query = copy(found.query);
    guard_barriers(query);
    Assert(query->commandType != CMD_SELECT || has_same_columns(query, statement));
    Assert(!found.views.empty() && std::ranges::includes(found.relied_on, found.key_checked));
    query->queryId = request.statement->queryId;
    query->canSetTag = request.statement->canSetTag;
    substitutes.push_back({query,
                           found.views,
                           {found.relied_on.begin(), found.relied_on.end()},
                           {found.key_checked.begin(), found.key_checked.end()}});
  }
  if (request.verdicts != nullptr) levels.report();
  return substitutes;
}

}  // namespace livemv
