// Runs the statement in the setting livemv_test.at_commit as a transaction commits or prepares.
extern "C" {
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
}

namespace {

void on_event(XactEvent event, void* /*argument*/) {
  if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) return;
  const char* statement = GetConfigOption("livemv_test.at_commit", true, false);
  if (statement == nullptr || *statement == '\0') return;
  PushActiveSnapshot(GetTransactionSnapshot());
  SPI_connect();
  SPI_execute(statement, false, 0);
  SPI_finish();
  PopActiveSnapshot();
}

[[gnu::constructor]] void install() { RegisterXactCallback(on_event, nullptr); }

}  // namespace
