#pragma once

#include "pg/memory.hpp"

namespace livemv {

// Tells whether any of some relations, or any function, has been invalidated since it was added.
// It can err on the side of "yes". It needs no unregistering.
class Watch {
 public:
  Watch();

  void add(Oid relid);
  bool intact();

 private:
  uint64 started_at_;
  uint64 checked_at_;
  Set<uint16> buckets_;
};

}  // namespace livemv
