#pragma once

#include "pg/nodes.hpp"

namespace livemv::advise {

// Those of the conditions that may be what keeps the expression from failing.
List* guards_of(const Node* expr, const List* conditions);

}  // namespace livemv::advise
