// Proposes views for each statement, as if there were no other. It takes the first of these that
// helps: a view of each block, the statement as it is, and a view of each block beside a new index.
#include "advise/single.hpp"

#include "advise/lift.hpp"
#include "advise/parameters.hpp"
#include "advise/verbatim.hpp"
#include "analysis/definition/effects.hpp"
#include "pg/query.hpp"

namespace livemv::advise {
namespace {

// A view for any constants that saves less than this competes with one for the block's own.
constexpr double fair_saving = 0.3;

// Adds advice to the reason why no sketch matches a block.
const char* with_hint(const char* problem, const Query* level) {
  if (has_parameter(clause_expressions(level->groupClause, level)))
    return "what it groups by has a parameter, so pass the query as text, with its constants";
  if (has_parameter(level->targetList))
    return psprintf("%s; pass the query as text, with its constants", problem);
  const Effects effects = find_effects(as_node(level->jointree));
  if (effects.unstable == nullptr || effects.is_volatile) return problem;
  return psprintf(
      "%s; if the clock gives a bound on a time, use now() and constants, in the column's own type",
      problem);
}

std::optional<Proposal> propose_for(Query* level, bool is_test, Statement& statement) {
  Sketches sketches;
  const char* problem =
      attempt_as(statement.role, [&] { sketches = sketches_of(level, is_test, statement); });
  if (problem == nullptr) problem = sketches.problem;
  bool matched = false;
  Proposal proposal{{{&statement, 0}}, {}};
  for (const Vector<Sketch>* kind : {&sketches.general, &sketches.exact}) {
    const auto is_fair = [](const Trial& form) { return form.savings[0] >= fair_saving; };
    if (std::ranges::any_of(proposal.forms, is_fair)) break;
    for (const Sketch& sketch : *kind) {
      const Trial trial = try_sketch(sketch, proposal.members, 0);
      if (trial.failure == nullptr) proposal.forms.push_back(trial);
      if (problem != nullptr) continue;
      problem = trial.failure;
      matched = trial.matched;
    }
  }
  if (proposal.forms.empty()) {
    if (problem != nullptr) statement.problem = matched ? problem : with_hint(problem, level);
    return std::nullopt;
  }
  proposal.rank_forms();
  proposal.members[0].best_saving = proposal.best().savings[0];
  return proposal;
}

std::optional<Proposal> propose_verbatim(Statement& statement) {
  std::optional<Sketch> sketch;
  attempt_as(statement.role, [&] { sketch = verbatim_sketch(statement); });
  if (!sketch) return std::nullopt;
  const Trial trial = try_sketch(*sketch, {{&statement, 0}}, 0);
  if (trial.failure == nullptr) return Proposal{{{&statement, trial.savings[0]}}, {trial}};
  if (statement.problem == nullptr) statement.problem = trial.failure;
  return std::nullopt;
}

Vector<Proposal> propose_for_blocks(Statement& statement) {
  Vector<Proposal> proposals;
  List* tests = NIL;
  any_node(statement.query, [&](Node* node, int) {
    const auto* link = as<SubLink>(node);
    if (link != nullptr &&
        (link->subLinkType == EXISTS_SUBLINK || link->subLinkType == ANY_SUBLINK))
      tests = lappend(tests, link->subselect);
    if (!IsA(node, Query)) return false;
    const bool is_test = list_member_ptr(tests, node);
    if (const auto proposal = propose_for(cast<Query>(node), is_test, statement))
      proposals.push_back(*proposal);
    return false;
  });
  return proposals;
}

// Makes the statement's costs count on the index, if it would use it or `always`. A view must then
// beat that index, as it will have to when both exist.
bool count_on(Statement& statement, const SourceIndex* index, bool always) {
  if (index == nullptr || statement.index != nullptr) return false;
  Cost cost = statement.cost;
  attempt_as(statement.role, [&] { cost = plan_of_tree(statement.query, index)->total_cost; });
  if (cost >= statement.cost && !always) return false;
  statement.index = index;
  statement.index_saving = cost < statement.cost ? 1 - cost / statement.cost : 0;
  statement.cost = cost;
  return true;
}

Vector<Proposal> proposals_for(Statement& statement) {
  Vector<Proposal> proposals = propose_for_blocks(statement);
  if (const auto whole = proposals.empty() ? propose_verbatim(statement) : std::nullopt)
    proposals.push_back(*whole);
  // A long range is read with no index, but the day that it cuts needs one.
  if (proposals.empty() && count_on(statement, index_for_clock_bound(statement.query), true))
    proposals = propose_for_blocks(statement);

  if (!proposals.empty()) {
    statement.problem = nullptr;
  } else if (statement.index_saving >= fair_saving) {
    statement.problem = psprintf("an index on %s would save %.0f%%, and a view little more",
                                 statement.index->target(), 100 * statement.index_saving);
  } else if (statement.problem == nullptr) {
    statement.problem = "it does not aggregate, so a view would only copy its rows";
  }
  return proposals;
}

}  // namespace

Vector<Proposal> propose_singly(const Vector<Statement*>& statements) {
  Vector<Vector<Proposal>> found;
  Vector<const SourceIndex*> indexes;
  for (Statement* statement : statements) {
    found.push_back(proposals_for(*statement));
    if (!found.back().empty()) indexes.push_back(statement->index);
  }
  Vector<Proposal> proposals;
  for (size_t i = 0; i < statements.size(); ++i) {
    // An index that one statement's view brings may serve another too.
    for (const SourceIndex* index : indexes) {
      if (count_on(*statements[i], index, false)) found[i] = proposals_for(*statements[i]);
    }
    proposals.insert(proposals.end(), found[i].begin(), found[i].end());
  }
  return proposals;
}

}  // namespace livemv::advise
