#include "advise/trial.hpp"

#include "advise/print.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"
#include "rewrite/conditions.hpp"
#include "rewrite/statement.hpp"
#include "rewrite/view_index.hpp"

namespace livemv::advise {
namespace {

constexpr double least_saving = 0.1;
// With this share of its one table's rows, a view is a copy.
constexpr double share_of_copy = 0.9;

// Whether its owner will be trusted is not the trial's concern.
const LiveView* imagine(const Sketch& sketch) {
  auto* view = create<LiveView>();
  view->relid = imagined_view;
  view->owner = BOOTSTRAP_SUPERUSERID;
  view->populated = true;
  view->definition = &analyze_sketch(sketch);
  for (const char* name : view->definition->settings)
    view->pinned.push_back({name, pstrdup(GetConfigOption(name, false, false))});
  return view;
}

// Infinite if the view does not match, in which case `reason` says why.
Cost cost_with(const ViewIndex* index, Trial& trial, const Statement& statement,
               const char*& reason) {
  Vector<Verdict> verdicts;
  const auto no_objection = [](Oid) -> const char* { return nullptr; };
  Cost best = std::numeric_limits<Cost>::infinity();
  KeySet indexed = 0;
  for (const Substitute& substitute :
       find_substitutes({statement.query, index, no_objection, &verdicts})) {
    const Access access = plan_access(substitute.query, trial.sketch, trial.size);
    const Cost cost = plan_of_tree(substitute.query)->total_cost + access.fetching;
    if (cost < best) indexed = access.indexed;
    best = std::min(best, cost);
  }
  trial.indexed |= indexed;
  reason = verdicts.empty() ? "it does not read the view's tables" : verdicts[0].reason;
  return best;
}

const char* why_not_enough(const Trial& trial, const Statement& statement, double saving) {
  return psprintf(
      "a view would have about %.0f rows for %.0f of the sources', and cost %.0f against %.0f",
      trial.size.rows, trial.size.joined, (1 - saving) * statement.cost, statement.cost);
}

// A statement may have read these columns through a plain view, with its owner's rights.
const char* why_unreadable(const Sketch& sketch) {
  List* read = list_of(sketch.filters, sketch.keys, sketch.aggregates);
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
bool count_rows_of(Trial& trial, const Vector<Member>& members) {
  Statement* payer = members[0].statement;
  for (const Member& member : members) {
    if (member.statement->role != trial.sketch.role) return false;
    if (member.statement->counting_allowance > payer->counting_allowance) payer = member.statement;
  }
  for (const RangeTblEntry* table : each<RangeTblEntry>(trial.sketch.tables)) {
    if (relation_row(table->relid)->relrowsecurity) return false;
  }
  std::optional<Size> size;
  attempt_as(trial.sketch.role, [&] {
    if (trial.sketch.keys != NIL && why_unreadable(trial.sketch) == nullptr)
      size = counted_size_of(trial.sketch, payer->counting_allowance);
  });
  trial.size = size.value_or(trial.size);
  return size.has_value();
}

// Fills in the savings, or says why some member is not answered.
const char* weigh(Trial& trial, const ViewIndex* index, const Vector<Member>& members) {
  trial.savings.clear();
  trial.indexed = 0;
  for (const Member& member : members) {
    const Statement& statement = *member.statement;
    Cost cost = 0;
    const char* reason = nullptr;
    const char* error =
        attempt_as(statement.role, [&] { cost = cost_with(index, trial, statement, reason); });
    if (error != nullptr) return error;
    if (std::isinf(cost)) return psprintf("the view that was tried does not match: %s", reason);
    trial.savings.push_back(statement.cost > 0 ? 1 - cost / statement.cost : 0);
  }
  return nullptr;
}

const char* run(Trial& trial, const Vector<Member>& members, double share) {
  const LiveView* view = nullptr;
  const ViewIndex* index = nullptr;
  const char* reason = nullptr;
  const char* error = attempt_as(trial.sketch.role, [&] {
    view = imagine(trial.sketch);
    reason = why_never_used(*view);
    if (reason != nullptr) return;
    trial.size = size_of(trial.sketch);
    if (trial.size.joined <= 1) reason = "it reads about one row";
    index = build_view_index({&view, 1});
  });
  if (error != nullptr || reason != nullptr) return error != nullptr ? error : reason;

  error = weigh(trial, index, members);
  if (error == nullptr && count_rows_of(trial, members)) error = weigh(trial, index, members);
  if (error != nullptr) return error;
  trial.matched = true;
  if (list_length(trial.sketch.tables) == 1 && trial.sketch.filters == NIL &&
      trial.size.rows > share_of_copy * trial.size.joined) {
    return "a view would have about as many rows as the table";
  }
  for (size_t i = 0; i < members.size(); ++i) {
    if (trial.savings[i] < std::max(least_saving, share * members[i].best_saving))
      return why_not_enough(trial, *members[i].statement, trial.savings[i]);
  }
  return nullptr;
}

}  // namespace

const Definition& analyze_sketch(const Sketch& sketch) {
  // A table stands in for the view, to give the definition an owner.
  return *analyze_definition(nth<RangeTblEntry>(sketch.tables, 0)->relid,
                             parse_query(definition_of(sketch)));
}

Trial try_sketch(const Sketch& sketch, const Vector<Member>& members, double share) {
  CHECK_FOR_INTERRUPTS();
  Trial trial{sketch};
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
  const ViewIndex* index = index_of(candidate_set());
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
