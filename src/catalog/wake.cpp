// Writers only count, and the launcher and the workers poll. Nobody resets a counter, so databases
// can share one, and no wakeup is lost.
#include "catalog/wake.hpp"

#include "pg/shared_struct.hpp"

namespace livemv {
namespace {

struct Counters {
  Counters() {
    for (pg_atomic_uint32& counter : by_database) pg_atomic_init_u32(&counter, 0);
  }
  pg_atomic_uint32* of(Oid database) { return &by_database[database % by_database.size()]; }

  std::array<pg_atomic_uint32, 4093> by_database;
};

bool wanted = false;

}  // namespace

void install_wakeups() { SharedStruct<Counters>::request("livemv wakeups"); }

void wake_worker() { wanted = SharedStruct<Counters>::get() != nullptr; }

uint32 wakeups(Oid database) {
  const uint32 count = pg_atomic_read_u32(SharedStruct<Counters>::get()->of(database));
  pg_memory_barrier();  // a snapshot taken after this sees those transactions
  return count;
}

// A commit is visible by the time of its event.
void send_wakeup(XactEvent event) {
  if (!wanted) return;
  if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE) {
    pg_atomic_fetch_add_u32(SharedStruct<Counters>::get()->of(MyDatabaseId), 1);
    wanted = false;
  } else if (event == XACT_EVENT_ABORT) {
    wanted = false;
  }
}

}  // namespace livemv
