// Every block starts with a proposal of its own, in each form that the matcher confirms. Then, the
// most valuable first, each joins the earlier proposal with which the two lose the least.
//
// A merged view has more keys, so more rows, and saves less. That first round accepts only small
// losses. If many views are left, later rounds accept more, for the pairs that lose the least.
// If there are still too many, the least valuable of those that serve one statement are left out.
#include "advise/search.hpp"

#include "analysis/effects.hpp"
#include "pg/query.hpp"

namespace livemv::advise {
namespace {

// The share of its best saving that every statement must keep, in the first round and later ones.
constexpr double first_share = 0.75;
constexpr std::array later_shares{0.4, 0.0};
// So many views are few enough, and so is one for two statements.
constexpr size_t few_views = 5;
constexpr size_t max_forms = 3;
// A merge may not grow a view past this share of the rows that it groups.
constexpr double max_share_of_rows = 0.8;

void rank_forms(Proposal& proposal) {
  std::ranges::sort(proposal.forms, std::greater(),
                    [&](const Trial& form) { return proposal.benefit(form); });
  if (proposal.forms.size() > max_forms)
    proposal.forms.erase(proposal.forms.nth(max_forms), proposal.forms.end());
}

void rank(Vector<Proposal>& proposals) {
  // By position, since the standard stable sort allocates from the heap.
  Vector<std::pair<double, size_t>> order;
  for (const Proposal& proposal : proposals)
    order.emplace_back(-proposal.benefit(proposal.forms[0]), order.size());
  std::ranges::sort(order);
  Vector<Proposal> ranked;
  for (const auto& [benefit, position] : order) ranked.push_back(proposals[position]);
  proposals.swap(ranked);
}

const char* with_hint(const char* problem, const Query* level) {
  const auto is_parameter = [](Node* node, int) {
    return IsA(node, Param) && cast<Param>(node)->paramkind == PARAM_EXTERN;
  };
  if (any_node(clause_expressions(level->groupClause, level), is_parameter))
    return "what it groups by has a parameter, so pass the query as text, with its constants";
  if (find_effects(as_node(level->jointree)).unstable == nullptr) return problem;
  return psprintf(
      "%s; if the clock gives a bound on a time, use now() and constants, in the column's own type",
      problem);
}

std::optional<Proposal> propose_for(Query* level, Statement& statement) {
  Sketches sketches;
  const char* problem =
      attempt_as(statement.role, [&] { sketches = sketches_of(level, statement.role); });
  if (problem == nullptr) problem = sketches.problem;
  bool matched = false;
  Proposal proposal{{{&statement, 0}}, {}};
  for (const Vector<Sketch>* kind : {&sketches.general, &sketches.exact}) {
    if (!proposal.forms.empty()) break;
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
  rank_forms(proposal);
  proposal.members[0].best_saving = proposal.forms[0].savings[0];
  return proposal;
}

void add_proposals(Statement& statement, Vector<Proposal>& proposals) {
  const size_t before = proposals.size();
  any_node(statement.query, [&](Node* node, int) {
    if (!IsA(node, Query)) return false;
    if (const auto proposal = propose_for(cast<Query>(node), statement))
      proposals.push_back(*proposal);
    return false;
  });
  if (proposals.size() > before) {
    statement.problem = nullptr;
  } else if (statement.problem == nullptr) {
    statement.problem = "it does not aggregate, so a view would only copy its rows";
  }
}

// With no forms if no view answers both.
Proposal combine(const Proposal& one, const Proposal& other, double share) {
  Proposal result{one.members, {}};
  for (const Member& member : other.members) {
    const auto same = std::ranges::find(result.members, member.statement, &Member::statement);
    if (same == result.members.end()) {
      result.members.push_back(member);
    } else {
      same->best_saving = std::max(same->best_saving, member.best_saving);
    }
  }
  const auto add = [&](const Trial& host, const Trial& guest) {
    const std::optional<Sketch> merged = merge(host.sketch, guest.sketch);
    if (!merged) return false;
    const Trial trial = try_sketch(*merged, result.members, share);
    const double most_rows =
        std::max(max_share_of_rows * trial.size.joined, std::min(host.size.rows, guest.size.rows));
    if (trial.failure == nullptr && trial.size.rows <= most_rows) result.forms.push_back(trial);
    return trial.failure == nullptr || trial.matched;
  };
  for (const Trial& first : one.forms) {
    for (const Trial& second : other.forms) {
      if (!add(first, second)) add(second, first);
    }
  }
  rank_forms(result);
  return result;
}

// Whether it found a proposal to join.
bool join_best(Vector<Proposal>& kept, const Proposal& proposal) {
  Proposal* host = nullptr;
  Proposal best;
  double best_gain = 0;
  for (Proposal& earlier : kept) {
    const Proposal merged = combine(earlier, proposal, first_share);
    if (merged.forms.empty()) continue;
    const double gain = merged.benefit(merged.forms[0]) - earlier.benefit(earlier.forms[0]);
    if (host != nullptr && gain <= best_gain) continue;
    host = &earlier;
    best = merged;
    best_gain = gain;
  }
  if (host != nullptr) *host = best;
  return host != nullptr;
}

void merge_similar(Vector<Proposal>& proposals) {
  rank(proposals);
  Vector<Proposal> kept;
  for (const Proposal& proposal : proposals) {
    if (!join_best(kept, proposal)) kept.push_back(proposal);
  }
  proposals.swap(kept);
}

void merge_down_to(size_t enough, Vector<Proposal>& proposals, double share) {
  if (proposals.size() <= enough) return;
  const auto benefit = [](const Proposal& proposal) { return proposal.benefit(proposal.forms[0]); };
  struct Pair {
    double loss;
    size_t host;
    size_t guest;
  };
  Vector<Pair> pairs;
  for (size_t i = 0; i < proposals.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const Proposal merged = combine(proposals[j], proposals[i], share);
      if (!merged.forms.empty())
        pairs.push_back({benefit(proposals[i]) + benefit(proposals[j]) - benefit(merged), j, i});
    }
  }
  std::ranges::sort(pairs, {}, &Pair::loss);

  // A proposal that has joined another is left with no forms.
  size_t count = proposals.size();
  for (const auto& [loss, host, guest] : pairs) {
    const Proposal merged = combine(proposals[host], proposals[guest], share);
    if (merged.forms.empty()) continue;
    proposals[host] = merged;
    proposals[guest].forms.clear();
    if (--count == enough) break;
  }
  const auto has_joined = [](const Proposal& proposal) { return proposal.forms.empty(); };
  proposals.erase(std::remove_if(proposals.begin(), proposals.end(), has_joined), proposals.end());
}

// The proposals must be ranked.
void leave_out_down_to(size_t enough, Vector<Proposal>& proposals) {
  for (size_t i = proposals.size(); i-- > 0 && proposals.size() > enough;) {
    if (proposals[i].members.size() > 1) continue;
    const double saving = proposals[i].forms[0].savings[0];
    proposals[i].members[0].statement->problem = psprintf(
        "a view of its own would save %.0f%%, but the others are worth more; ask again for it "
        "alone",
        100 * saving);
    proposals.erase(proposals.nth(i));
  }
  // Another of a statement's blocks may still be answered.
  for (const Proposal& proposal : proposals) {
    for (const Member& member : proposal.members) member.statement->problem = nullptr;
  }
}

// Drops each computed key that follows from the others, as a month does from a day.
void prune(Proposal& proposal) {
  Trial& best = proposal.forms[0];
  for (Node* key : each<Node>(list_copy(best.sketch.keys))) {
    Sketch smaller = best.sketch;
    smaller.keys = list_delete(list_copy(smaller.keys), key);
    if (IsA(key, Var) || list_difference(columns_read(key), columns_read(smaller.keys)) != NIL)
      continue;
    const Trial trial = try_sketch(smaller, proposal.members, 0);
    if (trial.failure == nullptr && proposal.benefit(trial) >= 0.9 * proposal.benefit(best))
      best = trial;
  }
}

}  // namespace

double Proposal::benefit(const Trial& form) const {
  double total = 0;
  for (size_t i = 0; i < members.size(); ++i)
    total += members[i].statement->weight() * form.savings[i];
  return total;
}

double Proposal::weight() const {
  double total = 0;
  for (const Member& member : members) total += member.statement->weight();
  return total;
}

Vector<Proposal> propose(const Vector<Statement*>& statements) {
  Vector<Proposal> proposals;
  size_t helped = 0;
  for (Statement* statement : statements) {
    add_proposals(*statement, proposals);
    if (statement->problem == nullptr) ++helped;
  }
  merge_similar(proposals);
  const size_t enough = std::max(few_views, (helped + 1) / 2);
  for (const double share : later_shares) merge_down_to(enough, proposals, share);
  for (Proposal& proposal : proposals) prune(proposal);
  rank(proposals);
  leave_out_down_to(enough, proposals);
  return proposals;
}

}  // namespace livemv::advise
