// The extension's own SQL objects in this database.
#pragma once

#include "pg/server.hpp"

namespace livemv {

struct Extension {
  Oid schema;
  Oid store;             // the schema of side relations
  Oid options_function;  // named by every options index
  Oid capture_function;  // called by every capture trigger
  Oid guard_function;    // called by the triggers that guard a maintained table
  Oid log;               // invalid until the extension is updated from 0.1
};

// Returns none if the extension is not installed in this database. The answer is cached.
std::optional<Extension> find_extension();

// The function of this name in the extension's schema. It must exist, and not be overloaded.
Oid extension_function(const char* name);

bool is_log(Oid relid);

// Whether livemv's own triggers call this function.
bool is_trigger_function(Oid function);

// Says how the installed SQL's version differs from the library's. Null if it does not.
const char* version_mismatch();

}  // namespace livemv
