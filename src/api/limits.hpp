// Limits on how live views combine. Those on one definition are in analysis/definition.hpp.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// A commit holds locks for each view that it changes, and the server's lock table is finite.
inline constexpr size_t max_views_per_source = 2000;
// Reading and loading a view recurse through those upstream.
inline constexpr int max_chain_length = 64;

// Says which limit the view passes, if it does.
std::optional<Refusal> passed_limit(const LiveView& view);

}  // namespace livemv
