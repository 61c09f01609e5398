// Limits on how live views combine. Those on one definition are in
// analysis/definition/definition.hpp.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// Reading and loading a view recurse through those upstream.
inline constexpr int max_chain_length = 64;

// Says which limit the view passes, if it does.
std::optional<Refusal> passed_limit(const LiveView& view);

}  // namespace livemv
