// Lets a view's source change, while the objects that depend on the view stay.
#pragma once

#include "pg/server.hpp"

namespace livemv {

void suspend(Oid source);
void resume(Oid source);

}  // namespace livemv
