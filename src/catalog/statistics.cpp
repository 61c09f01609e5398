// A fixed table with no lock. A view's slot is anywhere in a short window that its key hashes to;
// when the window is full, the view goes uncounted. Two processes may each claim a slot for one
// view, so a reader adds up the window.
#include "catalog/statistics.hpp"

#include "pg/shared_struct.hpp"

namespace livemv {
namespace {

constexpr size_t counter_count = static_cast<size_t>(Counter::worker_rests_until) + 1;
constexpr size_t slot_count = 16384;
constexpr size_t window_size = 32;
constexpr uint64 vacant = 0;

using Counters = std::array<pg_atomic_uint64, counter_count>;

// The keys are apart from the counters, so that a window's are in few cache lines.
struct Shared {
  Shared() {
    for (pg_atomic_uint64& key : keys) pg_atomic_init_u64(&key, vacant);
    for (Counters& of_slot : counters) {
      for (pg_atomic_uint64& counter : of_slot) pg_atomic_init_u64(&counter, 0);
    }
  }

  uint64 incarnation = static_cast<uint64>(GetCurrentTimestamp());
  std::array<pg_atomic_uint64, slot_count + window_size> keys;
  std::array<Counters, slot_count + window_size> counters;
};

Shared* shared() { return SharedStruct<Shared>::get(); }

// A slot goes by its key.
using Slot = pg_atomic_uint64;

Counters& counters_of(const Slot& slot) {
  return shared()->counters[&slot - shared()->keys.data()];
}

pg_atomic_uint64* counter_of(const Slot& slot, Counter counter) {
  return &counters_of(slot)[static_cast<size_t>(counter)];
}

uint64 key_of(Oid view) { return (uint64{MyDatabaseId} << 32) | view; }

std::span<Slot> window_of(Oid view) {
  const uint32 hash = murmurhash32(view ^ murmurhash32(MyDatabaseId));
  return std::span(shared()->keys).subspan(hash % slot_count, window_size);
}

Slot* claim(Oid view) {
  const uint64 key = key_of(view);
  for (Slot& slot : window_of(view)) {
    if (pg_atomic_read_u64(&slot) == key) return &slot;
  }
  for (Slot& slot : window_of(view)) {
    uint64 found = vacant;
    if (pg_atomic_compare_exchange_u64(&slot, &found, key) || found == key) return &slot;
  }
  return nullptr;
}

void vacate(Slot& slot) {
  for (pg_atomic_uint64& counter : counters_of(slot)) pg_atomic_write_u64(&counter, 0);
  pg_atomic_exchange_u64(&slot, vacant);
}

}  // namespace

void count(Oid view, Counter counter, uint64 amount) {
  if (shared() == nullptr || amount == 0) return;
  if (Slot* slot = claim(view)) {
    pg_atomic_fetch_add_u64(counter_of(*slot, counter), static_cast<int64>(amount));
  }
}

void set_counter(Oid view, Counter counter, uint64 value) {
  if (counted(view, counter).value_or(value) == value) return;
  for (Slot& slot : window_of(view)) {
    if (pg_atomic_read_u64(&slot) == key_of(view))
      pg_atomic_write_u64(counter_of(slot, counter), 0);
  }
  count(view, counter, value);
}

std::optional<uint64> counted(Oid view, Counter counter) {
  if (shared() == nullptr) return std::nullopt;
  uint64 total = 0;
  for (Slot& slot : window_of(view)) {
    if (pg_atomic_read_u64(&slot) != key_of(view)) continue;
    total += pg_atomic_read_u64(counter_of(slot, counter));
  }
  return total;
}

void forget_counters(Oid view) {
  if (shared() == nullptr) return;
  for (Slot& slot : window_of(view)) {
    if (pg_atomic_read_u64(&slot) == key_of(view)) vacate(slot);
  }
}

void forget_database_counters(Oid database) {
  if (shared() == nullptr) return;
  for (Slot& slot : shared()->keys) {
    if (pg_atomic_read_u64(&slot) >> 32 == database) vacate(slot);
  }
}

std::optional<uint64> server_incarnation() {
  if (shared() == nullptr) return std::nullopt;
  return shared()->incarnation;
}

void install_statistics() { SharedStruct<Shared>::request("livemv statistics"); }

}  // namespace livemv
