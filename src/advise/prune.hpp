#pragma once

#include "advise/proposal.hpp"

namespace livemv::advise {

// Takes from the best form the keys and grouping sets that merging has made needless.
void prune(Proposal& proposal);

}  // namespace livemv::advise
