// How a command takes several locks that readers and writers take in any order.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/memory.hpp"

namespace livemv {

struct WantedLock {
  Oid relid;
  LOCKMODE mode;  // or refresh_mode
};
// Stands for a live view's refresh lock, in place of a lock on the relation.
constexpr LOCKMODE refresh_mode = -1;

// Takes the wanted locks without deadlocking with a writer. The list is asked for again once they
// are held, and what `wanted` locks by itself is given back before a long wait. A lock that the
// transaction had before can still close a cycle, and then this call fails rather than the other
// side.
void lock_against_writers(FunctionRef<Vector<WantedLock>()> wanted);

// Waits out the transactions that are writing to these relations now. It blocks nobody, and fails
// in a deadlock.
void wait_for_writers_of(const Vector<Oid>& relations);

}  // namespace livemv
