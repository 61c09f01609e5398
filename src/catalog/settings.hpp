// The livemv.* settings.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv::settings {

enum class Rewrite { off, on, force };

void define();

Rewrite rewrite();
std::optional<OnStale> on_stale();
bool parallel_refresh();
bool paused();

// Whether shared_preload_libraries loaded the library.
bool preloaded();

}  // namespace livemv::settings
