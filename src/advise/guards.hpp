#pragma once

#include "pg/nodes.hpp"

namespace livemv::advise {

// Whether one of the conditions may be what keeps one of the expressions from failing.
bool may_guard(const List* conditions, const List* expressions);

}  // namespace livemv::advise
