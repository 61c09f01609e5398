#include "pg/catalog_version.hpp"

#include "pg/shared_struct.hpp"
#include "pg/watch.hpp"

namespace livemv {
namespace {

// A version's low bits count the commits that are under way.
constexpr uint64 step = uint64{1} << 20;

// The first counter is for roles, and the databases share the others.
struct Counter {
  Counter() { pg_atomic_init_u64(&number, 0); }

  pg_atomic_uint64 number;
};
constexpr int counter_count = 252;

// This connection's part in one counter.
struct Scope {
  bool is_roles;
  // The last transaction that heard of a change while it could have made one.
  TransactionId suspect = InvalidTransactionId;
  bool is_committing = false;

  pg_atomic_uint64* counter() const {
    return &SharedStruct<Counter>::get()[is_roles ? 0 : 1 + MyDatabaseId % (counter_count - 1)]
                .number;
  }
  bool may_have_changed() const {
    return TransactionIdIsValid(suspect) && suspect == GetTopTransactionIdIfAny();
  }
  void begin_commit() {
    if (!std::exchange(is_committing, true)) pg_atomic_fetch_add_u64(counter(), step + 1);
  }
  void end_commit() {
    if (std::exchange(is_committing, false)) pg_atomic_fetch_sub_u64(counter(), 1);
  }
};
Scope database{false};
Scope roles{true};

// A transaction has sent its invalidations by the time that it has released its locks.
void on_release(ResourceReleasePhase phase, bool /*is_commit*/, bool is_top_level, void*) {
  if (phase != RESOURCE_RELEASE_AFTER_LOCKS || !is_top_level) return;
  for (Scope* scope : {&database, &roles}) scope->end_commit();
}

}  // namespace

// A change to a role is one to every key, and so makes the database's transaction suspect too.
std::optional<uint64> catalog_version() {
  if (SharedStruct<Counter>::get() == nullptr || database.may_have_changed()) return std::nullopt;
  const uint64 version =
      pg_atomic_read_u64(database.counter()) + pg_atomic_read_u64(roles.counter());
  pg_memory_barrier();
  return version % step == 0 ? std::optional(version) : std::nullopt;
}

void install_catalog_version() {
  SharedStruct<Counter>::request("livemv catalog versions", &counter_count);
  listen_for_changes([](Oid) { database.suspect = GetTopTransactionIdIfAny(); });
  for (const int cache : {AUTHOID, AUTHMEMROLEMEM}) {
    CacheRegisterSyscacheCallback(
        cache, [](Datum, int, uint32) { roles.suspect = GetTopTransactionIdIfAny(); }, 0);
  }
  RegisterResourceReleaseCallback(on_release, nullptr);
}

void announce_own_catalog_changes(XactEvent event) {
  if (event != XACT_EVENT_COMMIT || MyBackendType == B_AUTOVAC_WORKER) return;
  for (Scope* scope : {&database, &roles}) {
    if (scope->may_have_changed()) scope->begin_commit();
  }
}

// The server refuses the command in a transaction block, which could then stay open.
void announce_commit_of_prepared() {
  if (SharedStruct<Counter>::get() != nullptr && !IsTransactionBlock()) roles.begin_commit();
}

}  // namespace livemv
