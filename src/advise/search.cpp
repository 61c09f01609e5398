// Every block starts with a proposal of its own, in each form that the matcher confirms. Then, the
// most valuable first, each joins the earlier proposal with which the two lose the least.
//
// A merged view has more keys, so more rows, and saves less. The first round accepts only small
// losses. Later rounds accept more, but stop once there are two statements to a view.
#include "advise/search.hpp"

#include "analysis/effects.hpp"

namespace livemv::advise {
namespace {

// For each round, the share of its best saving that every statement must keep.
constexpr std::array shares{0.75, 0.4, 0.0};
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
  if (find_effects(as_node(level->jointree)).unstable == nullptr) return problem;
  return psprintf("%s; if the clock gives a bound on a time, pass a value or compare dates instead",
                  problem);
}

std::optional<Proposal> propose_for(Query* level, Statement& statement) {
  Sketches sketches;
  const char* problem =
      attempt_as(statement.role, [&] { sketches = sketches_of(level, statement.role); });
  if (problem == nullptr) problem = sketches.problem;
  Proposal proposal{{{&statement, 0}}, {}};
  for (const Vector<Sketch>* kind : {&sketches.general, &sketches.exact}) {
    if (!proposal.forms.empty()) break;
    for (const Sketch& sketch : *kind) {
      const Trial trial = try_sketch(sketch, proposal.members, 0);
      if (trial.failure == nullptr) proposal.forms.push_back(trial);
      if (problem == nullptr) problem = trial.failure;
    }
  }
  if (proposal.forms.empty()) {
    if (problem != nullptr) statement.problem = with_hint(problem, level);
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
        std::max({max_share_of_rows * trial.size.joined, host.size.rows, guest.size.rows});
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
bool join_best(Vector<Proposal>& kept, const Proposal& proposal, double share) {
  Proposal* host = nullptr;
  Proposal best;
  double best_gain = 0;
  for (Proposal& earlier : kept) {
    const Proposal merged = combine(earlier, proposal, share);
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

void merge_round(Vector<Proposal>& proposals, double share, size_t enough) {
  rank(proposals);
  Vector<Proposal> kept;
  size_t count = proposals.size();
  for (const Proposal& proposal : proposals) {
    if (count > enough && join_best(kept, proposal, share)) {
      --count;
    } else {
      kept.push_back(proposal);
    }
  }
  proposals.swap(kept);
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
  for (const double share : shares)
    merge_round(proposals, share, share == shares[0] ? 0 : (helped + 1) / 2);
  for (Proposal& proposal : proposals) prune(proposal);
  rank(proposals);
  return proposals;
}

}  // namespace livemv::advise
