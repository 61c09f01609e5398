#pragma once

#include "advise/trial.hpp"

namespace livemv::advise {

struct Proposal {
  Vector<Member> members;
  Vector<Trial> forms;  // views that each answer all the members, the best first

  // What a form saves, in the unit of the statements' weights.
  double benefit(const Trial& form) const;
  double weight() const;
};

// Few views that answer many of the statements, the most valuable first. A statement that none
// answers is given a `problem`.
Vector<Proposal> propose(const Vector<Statement*>& statements);

}  // namespace livemv::advise
