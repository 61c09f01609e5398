// Date and time input takes 'now', 'today', 'tomorrow' and 'yesterday' from the clock.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// In the order of the alphabet.
inline constexpr std::array clock_words{"now", "today", "tomorrow", "yesterday"};

// From here on, date and time input fails on those words, whoever calls it. Nothing else changes.
void trap_clock_words();

// For the hook on calls. A function's SET timezone_abbreviations would take the trap away.
void keep_clock_trap(FmgrHookEventType event);

// Ends that, and tells whether input has met one of them, or may have. It raises no error.
bool release_clock_words();

}  // namespace livemv
