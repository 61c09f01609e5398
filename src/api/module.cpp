// Loads the library: settings, then hooks.
#include "api/ddl.hpp"
#include "api/lock_order.hpp"
#include "api/misspelling.hpp"
#include "api/option_syntax.hpp"
#include "api/refresh.hpp"
#include "api/suspended_ddl.hpp"
#include "api/unseen_writes.hpp"
#include "api/worker/worker.hpp"
#include "catalog/progress.hpp"
#include "catalog/settings.hpp"
#include "catalog/statistics.hpp"
#include "catalog/wake.hpp"
#include "maintain/drift.hpp"
#include "maintain/maintain.hpp"
#include "pg/code_guard.hpp"
#include "rewrite/hooks.hpp"

extern "C" {
PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init();  // NOLINT(bugprone-reserved-identifier)
}

void _PG_init() {  // NOLINT(bugprone-reserved-identifier)
  livemv::settings::define();
  livemv::install_code_guard();
  livemv::install_statistics();
  livemv::install_progress();
  livemv::install_wakeups();
  livemv::install_maintenance();
  livemv::install_drift_watch();
  livemv::install_ddl_hooks();
  livemv::install_rewrite();
  livemv::install_refresh();
  livemv::install_refresh_command();  // before our other utility hooks, which then enclose it
  livemv::install_suspended_ddl();
  livemv::install_option_syntax();
  livemv::install_lock_order();
  livemv::install_spelling_hints();
  livemv::install_unseen_writes();
  livemv::install_worker();
  MarkGUCPrefixReserved("livemv");
}
