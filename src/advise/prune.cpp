#include "advise/prune.hpp"

#include "advise/lift.hpp"

namespace livemv::advise {
namespace {

// The share of its worth that a view must keep if it drops a key that follows from the others.
constexpr double share_without_key = 0.8;

// Takes the smaller sketch if it answers the same statements, and keeps this share of the worth.
void try_instead(Proposal& proposal, const Sketch& smaller, double share) {
  const Trial trial = try_sketch(smaller, proposal.members, 0);
  if (trial.failure == nullptr && proposal.worth(trial) >= share * proposal.worth())
    proposal.forms[0] = trial;
}

// Drops each computed key that follows from the others, as a month does from a day. Days go last:
// a month may do for these constants, but not for the next.
void prune_keys(Proposal& proposal, size_t set) {
  for (const bool days : {false, true}) {
    for (Node* key : each<Node>(proposal.best().sketch.groupings[set].keys)) {
      Sketch smaller = proposal.best().sketch;
      List*& keys = smaller.groupings[set].keys;
      keys = list_delete(list_copy(keys), key);
      if (!IsA(key, Var) && is_day(key) == days &&
          list_difference(columns_read(key), columns_read(keys)) == NIL) {
        try_instead(proposal, smaller, share_without_key);
      }
    }
  }
}

}  // namespace

void prune(Proposal& proposal) {
  for (size_t set = proposal.best().sketch.groupings.size(); set-- > 0;) {
    prune_keys(proposal, set);
    Sketch smaller = proposal.best().sketch;
    smaller.groupings.erase(smaller.groupings.nth(set));
    if (!smaller.groupings.empty()) try_instead(proposal, smaller, 1);
  }
}

}  // namespace livemv::advise
