// The livemv.* settings.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv::settings {

enum class Rewrite { off, on, force };

constexpr int most_workers = 64;  // the upper limit of max_workers()

void define();

Rewrite rewrite();
std::optional<OnStale> on_stale();
bool parallel_refresh();
bool paused();
bool worker();
int max_workers();
int64 allowance();  // microseconds

// A developer's switch for the shortcuts that exec/README.md lists.
bool shortcuts();

// Whether shared_preload_libraries loaded the library.
bool preloaded();

}  // namespace livemv::settings
