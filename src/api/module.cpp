// Loads the library: settings, then hooks.
#include "api/refresh.hpp"
#include "catalog/wake.hpp"

extern "C" {
PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init();  // NOLINT(bugprone-reserved-identifier)
}

void _PG_init() {  // NOLINT(bugprone-reserved-identifier)
  livemv::install_wakeups();
  livemv::install_refresh();
  livemv::install_refresh_command();  // before our other utility hooks, which then enclose it
}
