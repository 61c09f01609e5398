// Every block starts with a proposal of its own, in each form that the matcher confirms. Then, the
// most valuable first, each joins the earlier proposal with which the two lose the least.
//
// A view with more keys has more rows, and saves less. That first round accepts only small losses.
// If many views are left, later rounds merge the pair that loses the least, by its keys or as
// grouping sets, again and again. If there are still too many, those that serve one statement are
// left out, the least valuable first.
//
// No round puts a statement into a view that is much dearer to maintain than its own. While such a
// view has changes pending, every read of it pays for all of its aggregates.
#include "advise/search.hpp"

#include "advise/merge.hpp"
#include "advise/prune.hpp"
#include "advise/single.hpp"
#include "advise/writers.hpp"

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
// A merge may not grow a grouping past this share of the rows that it groups.
constexpr double max_share_of_rows = 0.8;
// A merged view may read so many rows for a write, or this many times what any member's own would.
constexpr double few_rows_per_write = 100;
constexpr double max_growth_per_write = 2;

template <class T>
void erase_if(Vector<T>& items, auto test) {
  items.erase(std::remove_if(items.begin(), items.end(), test), items.end());
}

// Forms are kept for the merges that they allow, so of two that allow the same, one is enough.
bool has_form_like(const Proposal& proposal, const Sketch& sketch) {
  return std::ranges::any_of(proposal.forms, [&](const Trial& form) {
    const Sketch& other = form.sketch;
    return list_length(other.tables) == list_length(sketch.tables) &&
           list_difference(other.tables, sketch.tables) == NIL &&
           other.has_sets() == sketch.has_sets() &&
           has_distinct_aggregate(other.aggregates) == has_distinct_aggregate(sketch.aggregates);
  });
}

void rank(Vector<Proposal>& proposals) {
  // By position, since the standard stable sort allocates from the heap.
  Vector<std::pair<double, size_t>> order;
  for (const Proposal& proposal : proposals) order.emplace_back(-proposal.worth(), order.size());
  std::ranges::sort(order);
  Vector<Proposal> ranked;
  for (const auto& [benefit, position] : order) ranked.push_back(proposals[position]);
  proposals.swap(ranked);
}

// None if the estimate fails, as the sketch's trial would.
std::optional<double> rows_per_write_of(const Sketch& sketch) {
  std::optional<double> rows;
  attempt_as(sketch.role, [&] { rows = usual_rows_per_write(sketch); });
  return rows;
}

bool is_too_dear(const Sketch& sketch, const Vector<Member>& members) {
  const double least =
      std::ranges::min_element(members, {}, &Member::own_rows_per_write)->own_rows_per_write;
  const std::optional<double> rows = rows_per_write_of(sketch);
  return !rows || *rows > std::max(few_rows_per_write, max_growth_per_write * least);
}

// Adds the merge of two forms, if it answers all the members. Returns false if it does not match.
bool add_form(Proposal& result, const Trial& host, const Trial& guest, Merge how, double share) {
  const std::optional<Sketch> merged = merge(host.sketch, guest.sketch, how);
  if (!merged || has_form_like(result, *merged)) return merged.has_value();
  const Trial trial = try_sketch(*merged, result.members, share);
  const double most_rows =
      std::max(max_share_of_rows * trial.size.joined, std::min(host.size.rows, guest.size.rows));
  if (trial.failure == nullptr && (how != Merge::keys || trial.size.rows <= most_rows) &&
      !is_too_dear(trial.sketch, result.members)) {
    result.forms.push_back(trial);
  }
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
      same->own_rows_per_write = std::min(same->own_rows_per_write, member.own_rows_per_write);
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
  result.rank_forms();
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
    const double gain = merged.worth() - earlier.worth();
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
    const double loss = proposals[host].worth() + proposals[guest].worth() - merged.worth();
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

}  // namespace

Vector<Proposal> propose(const Vector<Statement*>& statements) {
  Vector<Proposal> proposals = propose_singly(statements);
  for (Proposal& proposal : proposals)
    proposal.members[0].own_rows_per_write = rows_per_write_of(proposal.best().sketch).value_or(0);
  Set<const char*> helped;
  for (const Statement* statement : statements) {
    if (statement->problem == nullptr) helped.insert(statement->text);
  }
  merge_similar(proposals);
  const size_t enough = std::max(few_views, (helped.size() + 1) / 2);
  for (const Round round : later_rounds) merge_down_to(enough, proposals, round);
  rank(proposals);
  leave_out_down_to(enough, proposals);
  for (Proposal& proposal : proposals) prune(proposal);
  return proposals;
}

}  // namespace livemv::advise
