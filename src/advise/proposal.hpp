// Some statements, and the views that could each answer them all.
#pragma once

#include "advise/trial.hpp"

namespace livemv::advise {

struct Proposal {
  Vector<Member> members;
  Vector<Trial> forms;  // only the best is advised, but another may merge better

  const Trial& best() const { return forms[0]; }
  double weight() const;
  // What a form saves, in the unit of the statements' weights.
  double benefit(const Trial& form) const;
  // That, less a price for what its grouping sets cost writers.
  double worth(const Trial& form) const;
  double worth() const { return worth(best()); }

  // Puts the best form first, and keeps only a few.
  void rank_forms();
};

}  // namespace livemv::advise
