// Loads the library: settings, then hooks.
#include "pg/server.hpp"

extern "C" {
PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init();  // NOLINT(bugprone-reserved-identifier)
}

void _PG_init() {}  // NOLINT(bugprone-reserved-identifier)
