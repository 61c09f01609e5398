// A trial takes three steps, the cheapest first, and stops at the first failure:
//
// 1. Print the sketch as SQL, analyze that as an imagined view, and match each member against it.
// 2. Estimate the view's rows, or count them where that is cheap.
// 3. Plan each member's substitutes, to see what share of its cost the view saves.
//
// Each step runs as the role whose functions it may call, and an error fails only this trial.
#include "advise/trial.hpp"

#include "advise/print.hpp"
#include "pg/catalogs.hpp"
#include "pg/rights.hpp"
#include "pg/view_text.hpp"
#include "rewrite/gate/conditions.hpp"
#include "rewrite/plan/statement.hpp"
#include "rewrite/plan/view_index.hpp"

namespace livemv::advise {
namespace {

constexpr double least_saving = 0.2;
// With this share of its one table's rows, a view is a copy.
constexpr double share_of_copy = 0.9;
// Groups that seem fewer than this share of the rows are few enough not to need counting.
constexpr double share_to_count = 0.02;

// Makes an entry for the view that does not exist. A superuser owns it, so that no trial fails for
// lack of trust.
const LiveView* imagine(const Sketch& sketch) {
  auto* view = create<LiveView>();
  view->relid = imagined_view;
  view->owner = BOOTSTRAP_SUPERUSERID;
  view->populated = true;
  view->definition = &analyze_sketch(sketch);
  for (const char* name : view->definition->settings)
    view->pinned.push_back({name, pstrdup(GetConfigOption(name, false, false))});
  view->can = abilities_of(*view);
  return view;
}

// The ways in which the view answers the statement. If there is none, `reason` says why.
Vector<Substitute> substitutes_for(const Statement& statement, const ViewIndex* index,
                                   const char*& reason) {
  Vector<Verdict> verdicts;
  const auto no_objection = [](Oid) -> const char* { return nullptr; };
  Vector<Substitute> found = find_substitutes({statement.query, index, no_objection, &verdicts});
  if (found.empty()) {
    reason = psprintf("the view that was tried does not match: %s",
                      verdicts.empty() ? "it does not read the view's tables" : verdicts[0].reason);
  }
  return found;
}

Cost cost_of_best(const Vector<Substitute>& substitutes, const SourceIndex* index, Trial& trial) {
  Cost best = std::numeric_limits<Cost>::infinity();
  KeySet indexed = 0;
  for (const Substitute& substitute : substitutes) {
    const Access access = plan_access(substitute.query, trial.sketch, trial.size);
    const Cost cost = plan_of_tree(substitute.query, index)->total_cost + access.fetching;
    if (cost < best) indexed = access.indexed;
    best = std::min(best, cost);
  }
  trial.indexed |= indexed;
  return best;
}

const char* why_not_enough(const Trial& trial, const Statement& statement, double saving) {
  return psprintf(
      "a view would have about %.0f rows for %.0f of the sources', and cost %.0f against %.0f",
      trial.size.rows, trial.size.joined, (1 - saving) * statement.cost, statement.cost);
}

// A statement may have read these columns through a plain view, with its owner's rights.
const char* why_unreadable(const Sketch& sketch) {
  List* read = list_of(sketch.filters, sketch.keys(), sketch.aggregates);
  sketch.from->for_each_clause([&](List*& clause) { read = lappend(read, clause); });
  const List* columns = columns_read(read);
  int number = 0;
  for (const RangeTblEntry* table : each<RangeTblEntry>(sketch.tables)) {
    ++number;
    if (pg_class_aclcheck(table->relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK) continue;
    AclResult result =
        pg_attribute_aclcheck_all(table->relid, GetUserId(), ACL_SELECT, ACLMASK_ANY);
    for (const Var* column : each<Var>(columns)) {
      if (result == ACLCHECK_OK && column->varno == number)
        result = pg_attribute_aclcheck(table->relid, column->varattno, GetUserId(), ACL_SELECT);
    }
    if (result != ACLCHECK_OK)
      return psprintf("permission denied for table %s", get_rel_name(table->relid));
  }
  return nullptr;
}

// Counting runs the sketch's expressions on real rows, so it does only what their author could.
std::optional<double> counted_groups(const Sketch& sketch, List* keys,
                                     const Vector<Member>& members) {
  Statement* payer = members[0].statement;
  for (const Member& member : members) {
    if (member.statement->role != sketch.role) return std::nullopt;
    if (member.statement->counting_allowance > payer->counting_allowance) payer = member.statement;
  }
  for (const RangeTblEntry* table : each<RangeTblEntry>(sketch.tables)) {
    if (require_relation(table->relid).relrowsecurity) return std::nullopt;
  }
  std::optional<double> groups;
  attempt_as(sketch.role, [&] {
    if (why_unreadable(sketch) == nullptr)
      groups = count_groups(sketch, keys, payer->counting_allowance);
  });
  return groups;
}

// Fills in the size, or says why no view of that size helps.
const char* measure(Trial& trial, const Vector<Member>& members) {
  Sketch& sketch = trial.sketch;
  double joined = 0;
  const char* error = attempt_as(sketch.role, [&] {
    joined = joined_rows(sketch);
    for (Grouping& grouping : sketch.groupings) {
      if (grouping.rows > 0) continue;
      grouping.rows = estimate_groups(sketch, grouping.keys, joined);
      if (grouping.keys != NIL && grouping.rows > share_to_count * joined)
        grouping.rows = counted_groups(sketch, grouping.keys, members).value_or(grouping.rows);
    }
  });
  if (error != nullptr) return error;
  trial.size = size_of(sketch, joined);
  if (joined <= 1) return "it reads about one row";
  const bool is_copy = list_length(sketch.tables) == 1 && sketch.filters == NIL &&
                       !sketch.has_sets() && trial.size.rows > share_of_copy * joined;
  return is_copy ? "a view would have about as many rows as the table" : nullptr;
}

// Runs a step as a role. Returns its error, or the objection that it sets.
const char* objection_of(Oid role, FunctionRef<void(const char*&)> step) {
  const char* objection = nullptr;
  const char* error = attempt_as(role, [&] { step(objection); });
  return error != nullptr ? error : objection;
}

// Returns why the trial fails, or null. The newest members are the likeliest to fail, and are tried
// first.
const char* run(Trial& trial, const Vector<Member>& members, double share) {
  const ViewIndex* index = nullptr;
  const char* failure = objection_of(trial.sketch.role, [&](const char*& objection) {
    const LiveView* view = imagine(trial.sketch);
    objection = why_never_used(*view);
    if (objection == nullptr) index = build_view_index({&view, 1});
  });
  Vector<Vector<Substitute>> substitutes(members.size());
  for (size_t i = members.size(); failure == nullptr && i-- > 0;) {
    const Statement& statement = *members[i].statement;
    failure = objection_of(statement.role, [&](const char*& objection) {
      substitutes[i] = substitutes_for(statement, index, objection);
    });
  }
  if (failure != nullptr) return failure;

  trial.matched = true;
  failure = measure(trial, members);
  for (size_t i = members.size(); failure == nullptr && i-- > 0;) {
    const Statement& statement = *members[i].statement;
    failure = objection_of(statement.role, [&](const char*& objection) {
      const Cost cost = cost_of_best(substitutes[i], statement.index, trial);
      const double saving = trial.savings[i] = statement.cost > 0 ? 1 - cost / statement.cost : 0;
      if (saving < std::max(least_saving, share * members[i].best_saving))
        objection = why_not_enough(trial, statement, saving);
    });
  }
  return failure;
}

}  // namespace

const Definition& analyze_sketch(const Sketch& sketch) {
  Query* query = parse_view_query(definition_of(sketch));
  CheckAttributeNamesTypes(ExecCleanTypeFromTL(query->targetList), RELKIND_MATVIEW, 0);
  // A table stands in for the view, to give the definition an owner.
  return *analyze_definition(nth<RangeTblEntry>(sketch.tables, 0)->relid, query,
                             current_name_scope());
}

Trial try_sketch(const Sketch& sketch, const Vector<Member>& members, double share) {
  CHECK_FOR_INTERRUPTS();
  Trial trial{.sketch = sketch, .savings = Vector<double>(members.size())};
  MemoryContext scratch = create_context(CurrentMemoryContext, "livemv trial");
  const char* failure = why_unreadable(sketch);
  if (failure == nullptr) {
    const InContext in_scratch(scratch);
    failure = run(trial, members, share);
  }
  trial.failure = failure != nullptr ? pstrdup(failure) : nullptr;
  MemoryContextDelete(scratch);
  return trial;
}

Vector<Oid> views_answering(const Statement& statement) {
  Vector<Oid> views;
  const ViewIndex* index = complete_index_for(statement.query);
  if (index == nullptr) return views;
  const auto objection = [](Oid relid) -> const char* {
    const LiveView* view = find_live_view(relid);
    if (view == nullptr) return "the view is gone";
    if (const char* reason = why_never_used(*view)) return reason;
    if (const char* reason = why_settings_differ(*view)) return reason;
    return try_lock(locks_for(relid)) ? nullptr : locked_reason;
  };
  attempt_as(statement.role, [&] {
    Cost best = statement.cost;
    for (const Substitute& substitute : find_substitutes({statement.query, index, objection})) {
      const Cost cost = plan_of_tree(substitute.query)->total_cost;
      if (cost < best) views.assign(substitute.views.begin(), substitute.views.end());
      best = std::min(best, cost);
    }
  });
  return views;
}

}  // namespace livemv::advise
