// Every block starts with a proposal of its own, in each form that the matcher confirms. Then, the
// most valuable first, each joins the earlier proposal with which the two lose the least.
//
// A view with more keys has more rows, and saves less. That first round accepts only small losses.
// If many views are left, later rounds merge the pair that loses the least, by its keys or as
// grouping sets, again and again. If there are still too many, those that serve one statement are
// left out, the least valuable first.
#include "advise/search.hpp"

#include "advise/merge.hpp"
#include "advise/verbatim.hpp"
#include "analysis/block_clock.hpp"
#include "analysis/effects.hpp"
#include "pg/query.hpp"

namespace livemv::advise {
namespace {

struct Round {
  double share;  // of its best saving, that every statement must keep
  Merge how;     // beside merging keys
};
constexpr Round first_round{0.75, Merge::keys};
constexpr std::array later_rounds{Round{0.5, Merge::sets}, Round{0, Merge::sets},
                                  Round{0, Merge::costly_sets}};

// So many views are few enough, and so is one for two statements.
constexpr size_t few_views = 5;
constexpr size_t max_forms = 6;
// A merge may not grow a grouping past this share of the rows that it groups.
constexpr double max_share_of_rows = 0.8;
// A view for any constants that saves less than this competes with one for the block's own.
constexpr double fair_saving = 0.3;
// What writers pay for each grouping set, as a share of a view's benefit.
constexpr double price_of_set = 0.03;

template <class T>
void erase_if(Vector<T>& items, auto test) {
  items.erase(std::remove_if(items.begin(), items.end(), test), items.end());
}

double worth(const Proposal& proposal, const Trial& form) {
  const auto more_sets = static_cast<double>(form.sketch.groupings.size() - 1);
  return proposal.benefit(form) * (1 - price_of_set * more_sets);
}

double worth(const Proposal& proposal) { return worth(proposal, proposal.forms[0]); }

bool has_distinct_aggregate(const Sketch& sketch) {
  return any_node(sketch.aggregates, [](Node* node, int) {
    return IsA(node, Aggref) && cast<Aggref>(node)->aggdistinct != NIL;
  });
}

// Forms are kept for the merges that they allow, so of two that allow the same, one is enough.
bool has_form_like(const Proposal& proposal, const Sketch& sketch) {
  return std::ranges::any_of(proposal.forms, [&](const Trial& form) {
    const Sketch& other = form.sketch;
    return list_length(other.tables) == list_length(sketch.tables) &&
           list_difference(other.tables, sketch.tables) == NIL &&
           other.has_sets() == sketch.has_sets() &&
           has_distinct_aggregate(other) == has_distinct_aggregate(sketch);
  });
}

void rank_forms(Proposal& proposal) {
  std::ranges::sort(proposal.forms, std::greater(),
                    [&](const Trial& form) { return worth(proposal, form); });
  if (proposal.forms.size() > max_forms)
    proposal.forms.erase(proposal.forms.nth(max_forms), proposal.forms.end());
}

void rank(Vector<Proposal>& proposals) {
  // By position, since the standard stable sort allocates from the heap.
  Vector<std::pair<double, size_t>> order;
  for (const Proposal& proposal : proposals) order.emplace_back(-worth(proposal), order.size());
  std::ranges::sort(order);
  Vector<Proposal> ranked;
  for (const auto& [benefit, position] : order) ranked.push_back(proposals[position]);
  proposals.swap(ranked);
}

const char* with_hint(const char* problem, bool matched, const Query* level) {
  const auto is_parameter = [](Node* node, int) {
    return IsA(node, Param) && cast<Param>(node)->paramkind == PARAM_EXTERN;
  };
  if (matched) {
    if (!any_node(level->jointree, [](Node* node, int) { return is_near_now(node); }))
      return problem;
    return psprintf(
        "%s; the sources supply the part of a day that a bound from now() cuts, so index that "
        "column, or use current_date",
        problem);
  }
  if (any_node(clause_expressions(level->groupClause, level), is_parameter))
    return "what it groups by has a parameter, so pass the query as text, with its constants";
  if (find_effects(as_node(level->jointree)).unstable == nullptr) return problem;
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
    if (problem != nullptr) statement.problem = with_hint(problem, matched, level);
    return std::nullopt;
  }
  rank_forms(proposal);
  proposal.members[0].best_saving = proposal.forms[0].savings[0];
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

void add_proposals(Statement& statement, Vector<Proposal>& proposals) {
  const size_t before = proposals.size();
  List* tests = NIL;
  any_node(statement.query, [&](Node* node, int) {
    const auto* link = as<SubLink>(node);
    if (link != nullptr &&
        (link->subLinkType == EXISTS_SUBLINK || link->subLinkType == ANY_SUBLINK))
      tests = lappend(tests, link->subselect);
    if (!IsA(node, Query)) return false;
    if (const auto proposal =
            propose_for(cast<Query>(node), list_member_ptr(tests, node), statement))
      proposals.push_back(*proposal);
    return false;
  });
  if (const auto proposal = proposals.size() == before ? propose_verbatim(statement) : std::nullopt)
    proposals.push_back(*proposal);
  if (proposals.size() > before) {
    statement.problem = nullptr;
  } else if (statement.problem == nullptr) {
    statement.problem = "it does not aggregate, so a view would only copy its rows";
  }
}

// Adds the merge of two forms, if it answers all the members. Returns false if it does not match.
bool add_form(Proposal& result, const Trial& host, const Trial& guest, Merge how, double share) {
  const std::optional<Sketch> merged = merge(host.sketch, guest.sketch, how);
  if (!merged || has_form_like(result, *merged)) return merged.has_value();
  const Trial trial = try_sketch(*merged, result.members, share);
  const double most_rows =
      std::max(max_share_of_rows * trial.size.joined, std::min(host.size.rows, guest.size.rows));
  if (trial.failure == nullptr && (how != Merge::keys || trial.size.rows <= most_rows))
    result.forms.push_back(trial);
  return trial.matched;
}

// With no forms if no view answers both.
Proposal combine(const Proposal& one, const Proposal& other, Round round) {
  Proposal result{one.members, {}};
  for (const Member& member : other.members) {
    const auto same = std::ranges::find(result.members, member.statement, &Member::statement);
    if (same == result.members.end()) {
      result.members.push_back(member);
    } else {
      same->best_saving = std::max(same->best_saving, member.best_saving);
    }
  }
  for (const Trial& first : one.forms) {
    for (const Trial& second : other.forms) {
      // The host's joins are the view's, which matters only where one of them is outer.
      const bool joins_differ =
          !first.sketch.from->optional.empty() || !second.sketch.from->optional.empty();
      const auto add = [&](Merge how) {
        if (!add_form(result, first, second, how, round.share) && joins_differ)
          add_form(result, second, first, how, round.share);
      };
      add(Merge::keys);
      if (round.how != Merge::keys) add(round.how);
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
    const Proposal merged = combine(earlier, proposal, first_round);
    if (merged.forms.empty()) continue;
    const double gain = worth(merged) - worth(earlier);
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

void merge_down_to(size_t enough, Vector<Proposal>& proposals, Round round) {
  if (proposals.size() <= enough) return;
  struct Pair {
    double loss;
    size_t host;
    size_t guest;
    Proposal merged;
  };
  Vector<Pair> pairs;
  const auto add_pair = [&](size_t host, size_t guest) {
    const Proposal merged = combine(proposals[host], proposals[guest], round);
    if (merged.forms.empty()) return;
    const double loss = worth(proposals[host]) + worth(proposals[guest]) - worth(merged);
    pairs.push_back({loss, host, guest, merged});
  };
  for (size_t i = 0; i < proposals.size(); ++i) {
    for (size_t j = 0; j < i; ++j) add_pair(j, i);
  }

  // A proposal that has joined another is left with no forms, and so combines with none.
  for (size_t count = proposals.size(); !pairs.empty();) {
    const Pair best = *std::ranges::min_element(pairs, {}, &Pair::loss);
    proposals[best.host] = best.merged;
    proposals[best.guest].forms.clear();
    if (--count == enough) break;
    const auto is_gone = [&](size_t one) { return one == best.host || one == best.guest; };
    erase_if(pairs, [&](const Pair& pair) { return is_gone(pair.host) || is_gone(pair.guest); });
    for (size_t i = 0; i < proposals.size(); ++i) {
      if (!is_gone(i)) add_pair(best.host, i);
    }
  }
  erase_if(proposals, [](const Proposal& proposal) { return proposal.forms.empty(); });
}

bool answers(const Proposal& proposal, const Statement* statement) {
  return std::ranges::count(proposal.members, statement, &Member::statement) > 0;
}

// The proposals must be ranked. Those go first whose statements have other blocks that are
// answered.
void leave_out_down_to(size_t enough, Vector<Proposal>& proposals) {
  const auto has_no_other = [&](const Member& member) {
    return std::ranges::count_if(proposals, [&](const Proposal& proposal) {
             return answers(proposal, member.statement);
           }) == 1;
  };
  for (const int most_lost : {0, 1}) {
    for (size_t i = proposals.size(); i-- > 0 && proposals.size() > enough;) {
      const Vector<Member>& members = proposals[i].members;
      if (std::ranges::count_if(members, has_no_other) > most_lost) continue;
      if (const auto lost = std::ranges::find_if(members, has_no_other); lost != members.end()) {
        lost->statement->problem = psprintf(
            "a view of its own would save %.0f%%, but the others are worth more; ask again for it "
            "alone",
            100 * lost->best_saving);
      }
      proposals.erase(proposals.nth(i));
    }
  }
}

// If it keeps this share of the worth.
void try_instead(Proposal& proposal, const Sketch& smaller, double share) {
  const Trial trial = try_sketch(smaller, proposal.members, 0);
  if (trial.failure == nullptr && worth(proposal, trial) >= share * worth(proposal))
    proposal.forms[0] = trial;
}

// Drops each computed key that follows from the others, as a month does from a day. Days go last:
// a month may do for these constants, but not for the next.
void prune_keys(Proposal& proposal, size_t set) {
  for (const bool days : {false, true}) {
    for (Node* key : each<Node>(proposal.forms[0].sketch.groupings[set].keys)) {
      Sketch smaller = proposal.forms[0].sketch;
      List*& keys = smaller.groupings[set].keys;
      keys = list_delete(list_copy(keys), key);
      if (!IsA(key, Var) && is_day(key) == days &&
          list_difference(columns_read(key), columns_read(keys)) == NIL) {
        try_instead(proposal, smaller, 0.8);
      }
    }
  }
}

void prune(Proposal& proposal) {
  for (size_t set = proposal.forms[0].sketch.groupings.size(); set-- > 0;) {
    prune_keys(proposal, set);
    Sketch smaller = proposal.forms[0].sketch;
    smaller.groupings.erase(smaller.groupings.nth(set));
    if (!smaller.groupings.empty()) try_instead(proposal, smaller, 1);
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
  for (const Round round : later_rounds) merge_down_to(enough, proposals, round);
  rank(proposals);
  leave_out_down_to(enough, proposals);
  for (Proposal& proposal : proposals) prune(proposal);
  return proposals;
}

}  // namespace livemv::advise
