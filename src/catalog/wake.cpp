// Writers count, and the launcher and the workers poll. Nobody resets a counter, so databases can
// share one, and no wakeup is lost. A latch only shortens the wait, so that list needs no lock.
#include "catalog/wake.hpp"

#include "pg/shared_struct.hpp"

namespace livemv {
namespace {

struct Slot {
  std::array<pg_atomic_uint32, 2> by_haste;
  Latch* worker;

  pg_atomic_uint32* counter(Haste haste) { return &by_haste[static_cast<size_t>(haste)]; }
};

struct Counters {
  Counters() {
    for (Slot& slot : by_database) {
      for (pg_atomic_uint32& counter : slot.by_haste) pg_atomic_init_u32(&counter, 0);
    }
  }
  Slot& of(Oid database) { return by_database[database % by_database.size()]; }

  std::array<Slot, 4093> by_database{};
  Latch* launcher = nullptr;
};

std::optional<Haste> wanted;

Latch*& own_listener() {
  Counters& counters = *SharedStruct<Counters>::get();
  return OidIsValid(MyDatabaseId) ? counters.of(MyDatabaseId).worker : counters.launcher;
}

}  // namespace

void install_wakeups() { SharedStruct<Counters>::request("livemv wakeups"); }

void wake_worker(Haste haste) {
  if (SharedStruct<Counters>::get() != nullptr) wanted = std::max(wanted.value_or(haste), haste);
}

uint32 wakeups(Oid database, Haste haste) {
  const uint32 count =
      pg_atomic_read_u32(SharedStruct<Counters>::get()->of(database).counter(haste));
  pg_memory_barrier();  // a snapshot taken after this sees those transactions
  return count;
}

void listen_for_haste() {
  own_listener() = MyLatch;
  before_shmem_exit(
      [](int, Datum) {
        if (own_listener() == MyLatch) own_listener() = nullptr;
      },
      0);
}

// A commit is visible by the time of its event.
void send_wakeup(XactEvent event) {
  if (!wanted) return;
  if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE) {
    Counters& counters = *SharedStruct<Counters>::get();
    Slot& slot = counters.of(MyDatabaseId);
    pg_atomic_fetch_add_u32(slot.counter(Haste::soon), 1);
    if (wanted == Haste::at_once) {
      pg_atomic_fetch_add_u32(slot.counter(Haste::at_once), 1);
      Latch* listener = slot.worker;
      if (listener == nullptr) listener = counters.launcher;
      if (listener != nullptr) SetLatch(listener);
    }
    wanted.reset();
  } else if (event == XACT_EVENT_ABORT) {
    wanted.reset();
  }
}

}  // namespace livemv
