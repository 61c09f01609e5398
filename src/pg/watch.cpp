#include "pg/watch.hpp"

namespace livemv {
namespace {

// Relations share buckets, so memory does not grow with how many have ever been watched.
constexpr Oid bucket_count = 4096;

uint64 ticks = 1;  // one for each invalidation
uint64 everything_changed_at = 0;
std::array<uint64, bucket_count> changed_at{};

void relation_changed(Datum /*argument*/, Oid relid) {
  (OidIsValid(relid) ? changed_at[relid % bucket_count] : everything_changed_at) = ++ticks;
}

void function_changed(Datum /*argument*/, int /*cache*/, uint32 /*hash*/) {
  everything_changed_at = ++ticks;
}

}  // namespace

// An invalidation between here and add() counts too, so start a Watch before reading the catalogs.
Watch::Watch() : started_at_(ticks), checked_at_(0) {
  static bool registered = false;
  if (registered) return;
  CacheRegisterRelcacheCallback(relation_changed, 0);
  CacheRegisterSyscacheCallback(PROCOID, function_changed, 0);
  registered = true;
}

void Watch::add(Oid relid) {
  buckets_.insert(relid % bucket_count);
  checked_at_ = 0;
}

bool Watch::intact() {
  if (checked_at_ == ticks) return true;
  if (everything_changed_at > started_at_) return false;
  for (const uint16 bucket : buckets_) {
    if (changed_at[bucket] > started_at_) return false;
  }
  checked_at_ = ticks;
  return true;
}

}  // namespace livemv
