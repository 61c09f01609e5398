// Writers count, and the launcher and the workers poll. Nobody resets a counter, so databases can
// share one, and no wakeup is lost. A latch only shortens the wait, so that list needs no lock.
#include "catalog/wake.hpp"

#include "pg/shared_struct.hpp"

namespace livemv {
namespace {

// It is signalled once each time that it has said it is ready, however many commits follow.
struct Listener {
  Latch* latch;
  pg_atomic_uint32 is_ready;
};

struct Slot {
  std::array<pg_atomic_uint32, 2> by_haste;
  Listener worker;

  pg_atomic_uint32* counter(Haste haste) { return &by_haste[static_cast<size_t>(haste)]; }
};

struct Counters {
  Counters() {
    for (Slot& slot : by_database) {
      for (pg_atomic_uint32& counter : slot.by_haste) pg_atomic_init_u32(&counter, 0);
      pg_atomic_init_u32(&slot.worker.is_ready, 0);
    }
    pg_atomic_init_u32(&launcher.is_ready, 0);
  }
  Slot& of(Oid database) { return by_database[database % by_database.size()]; }

  std::array<Slot, 4093> by_database{};
  Listener launcher{};
};

std::optional<Haste> wanted;

Listener& own_listener() {
  Counters& counters = *SharedStruct<Counters>::get();
  return OidIsValid(MyDatabaseId) ? counters.of(MyDatabaseId).worker : counters.launcher;
}

void count_wakeup(void* /*argument*/) {
  Counters& counters = *SharedStruct<Counters>::get();
  Slot& slot = counters.of(MyDatabaseId);
  pg_atomic_fetch_add_u32(slot.counter(Haste::soon), 1);
  if (wanted == Haste::at_once) pg_atomic_fetch_add_u32(slot.counter(Haste::at_once), 1);
  Listener& listener = slot.worker.latch != nullptr ? slot.worker : counters.launcher;
  Latch* latch = listener.latch;
  if (latch != nullptr && pg_atomic_read_u32(&listener.is_ready) != 0 &&
      pg_atomic_exchange_u32(&listener.is_ready, 0) != 0)
    SetLatch(latch);
  wanted.reset();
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

void listen_for_wakeups() {
  own_listener().latch = MyLatch;
  before_shmem_exit(
      [](int, Datum) {
        if (own_listener().latch == MyLatch) own_listener().latch = nullptr;
      },
      0);
}

void be_ready_for_wakeup() { pg_atomic_exchange_u32(&own_listener().is_ready, 1); }

// A transaction's memory is the last thing to go. Until it has sent its invalidations, a worker
// would see its rows through the old catalogs, and might find nothing to do and leave.
void send_wakeup(XactEvent event) {
  static MemoryContextCallback at_end{.func = count_wakeup};
  if (event == XACT_EVENT_ABORT) wanted.reset();
  if (wanted && (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE))
    MemoryContextRegisterResetCallback(TopTransactionContext, &at_end);
}

}  // namespace livemv
