#pragma once

#include "advise/proposal.hpp"

namespace livemv::advise {

// A proposal for each block that a view helps. A statement with none is given a `problem`.
Vector<Proposal> propose_singly(const Vector<Statement*>& statements);

}  // namespace livemv::advise
