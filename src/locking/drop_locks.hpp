#pragma once

#include "pg/server.hpp"

namespace livemv {

// DROP, DROP OWNED and REASSIGN OWNED come upon views and their sources in any order, and could
// deadlock with a writer. This takes their locks together, before the command starts.
void lock_before_command(Node* command);

}  // namespace livemv
