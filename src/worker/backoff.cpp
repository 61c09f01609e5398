// A small table in shared memory. When a view's bucket is full, the entry that is due first goes,
// and that view is merely retried early.
#include "worker/backoff.hpp"

#include "pg/shared_struct.hpp"

namespace livemv::backoff {
namespace {

struct Entry {
  Oid database = InvalidOid;
  Oid view = InvalidOid;
  int failures = 0;
  TimestampTz retry_at = 0;
};

struct Table {
  Table() { SpinLockInit(&mutex); }

  slock_t mutex;
  std::array<std::array<Entry, 8>, 256> buckets;
};

// Gives `change` the view's entry, or a blank one. It is kept if it then has failures.
template <class Change>
Entry update(Oid view, const Change& change) {
  Table* table = SharedStruct<Table>::get();
  auto& bucket = table->buckets[murmurhash32(view ^ MyDatabaseId) % table->buckets.size()];
  SpinLockAcquire(&table->mutex);
  auto* place = std::ranges::find_if(bucket, [&](const Entry& entry) {
    return entry.database == MyDatabaseId && entry.view == view;
  });
  const bool found = place != bucket.end();
  Entry entry = found ? *place : Entry{MyDatabaseId, view};
  change(entry);
  if (found) {
    *place = entry;
  } else if (entry.failures > 0) {
    *std::ranges::min_element(bucket, {}, &Entry::retry_at) = entry;
  }
  SpinLockRelease(&table->mutex);
  return entry;
}

}  // namespace

void install() { SharedStruct<Table>::request("livemv backoff"); }

int64 delay_after(int failures) {
  return std::min(USECS_PER_SEC << std::clamp(failures - 1, 0, 6), USECS_PER_MINUTE);
}

TimestampTz retry_at(Oid view) {
  return update(view, [](Entry&) {}).retry_at;
}

TimestampTz note_failure(Oid view, int64 microseconds_spent) {
  const TimestampTz now = GetCurrentTimestamp();
  const auto postpone = [&](Entry& entry) {
    entry.failures++;
    entry.retry_at = now + std::max(delay_after(entry.failures), microseconds_spent);
  };
  return update(view, postpone).retry_at;
}

TimestampTz note_busy(Oid view) {
  const TimestampTz now = GetCurrentTimestamp();
  const auto postpone = [&](Entry& entry) {
    entry.failures = std::min(entry.failures + 1, 2);
    entry.retry_at = now + delay_after(entry.failures);
  };
  return update(view, postpone).retry_at;
}

void forget(Oid view) {
  update(view, [](Entry& entry) { entry = {}; });
}

}  // namespace livemv::backoff
