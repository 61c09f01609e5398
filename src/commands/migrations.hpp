// Changes a view, or lets its source change, while the objects that depend on the view stay.
#pragma once

#include "pg/server.hpp"

namespace livemv {

void redefine(Oid view, const char* text);
void suspend(Oid source);
void resume(Oid source);

}  // namespace livemv
