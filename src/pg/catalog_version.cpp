#include "pg/catalog_version.hpp"

#include "pg/shared_struct.hpp"
#include "pg/watch.hpp"

namespace livemv {
namespace {

// A version's low bits count the commits that are under way.
constexpr uint64 step = uint64{1} << 20;

// Databases share counters.
struct Version {
  Version() { pg_atomic_init_u64(&number, 0); }

  pg_atomic_uint64 number;
};
constexpr int version_count = 251;

// The last transaction that heard of a change while it could have made one.
TransactionId suspect = InvalidTransactionId;
bool is_committing = false;

pg_atomic_uint64* counter() {
  Version* versions = SharedStruct<Version>::get();
  return versions != nullptr ? &versions[MyDatabaseId % version_count].number : nullptr;
}

bool may_have_changed_catalogs() {
  return TransactionIdIsValid(suspect) && suspect == GetTopTransactionIdIfAny();
}

// A transaction has sent its invalidations by the time that it has released its locks.
void on_release(ResourceReleasePhase phase, bool /*is_commit*/, bool is_top_level, void*) {
  if (phase == RESOURCE_RELEASE_AFTER_LOCKS && is_top_level && std::exchange(is_committing, false))
    pg_atomic_fetch_sub_u64(counter(), 1);
}

}  // namespace

std::optional<uint64> catalog_version() {
  if (counter() == nullptr || may_have_changed_catalogs()) return std::nullopt;
  const uint64 version = pg_atomic_read_u64(counter());
  pg_memory_barrier();
  return version % step == 0 ? std::optional(version) : std::nullopt;
}

void install_catalog_version() {
  SharedStruct<Version>::request("livemv catalog versions", &version_count);
  listen_for_changes([](Oid) { suspect = GetTopTransactionIdIfAny(); });
  RegisterResourceReleaseCallback(on_release, nullptr);
}

void announce_own_catalog_changes(XactEvent event) {
  if (event == XACT_EVENT_COMMIT && may_have_changed_catalogs() &&
      MyBackendType != B_AUTOVAC_WORKER)
    announce_catalog_changes();
}

void announce_catalog_changes() {
  if (counter() != nullptr && !std::exchange(is_committing, true))
    pg_atomic_fetch_add_u64(counter(), step + 1);
}

}  // namespace livemv
