// The extension's own SQL objects in this database.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// The function of this name in the extension's schema. It must exist, and not be overloaded.
Oid extension_function(const char* name);

}  // namespace livemv
