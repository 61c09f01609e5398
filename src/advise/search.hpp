#pragma once

#include "advise/proposal.hpp"

namespace livemv::advise {

// Few views that answer many of the statements, the most valuable first. A statement that none
// answers is given a `problem`.
Vector<Proposal> propose(const Vector<Statement*>& statements);

}  // namespace livemv::advise
