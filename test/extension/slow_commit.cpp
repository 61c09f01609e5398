// With the setting livemv_test.slow_commit, a commit pauses after it has become visible, and before
// it sends its invalidations.
extern "C" {
#include "postgres.h"

#include "utils/guc.h"
#include "utils/resowner.h"
}

namespace {

void on_release(ResourceReleasePhase phase, bool is_commit, bool /*is_top*/, void* /*argument*/) {
  if (phase == RESOURCE_RELEASE_BEFORE_LOCKS && is_commit &&
      CurrentResourceOwner == TopTransactionResourceOwner &&
      GetConfigOption("livemv_test.slow_commit", true, false) != nullptr)
    pg_usleep(1'000'000);
}

[[gnu::constructor]] void install() { RegisterResourceReleaseCallback(on_release, nullptr); }

}  // namespace
