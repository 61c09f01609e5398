#pragma once

namespace livemv {

// Hooks the planner, the start of the executor, and the utility commands that run queries.
void install_rewrite();

}  // namespace livemv
