#pragma once

#include "pg/memory.hpp"

namespace livemv {

struct Family {
  Vector<Oid> tables;     // the table itself, then its partitions or children at every level
  Vector<Oid> detaching;  // partitions whose detach is pending, which new queries do not read
};

// It takes no lock, so a member may be gone by the time the caller looks it up.
Family family_of(Oid relid, bool inherit);

}  // namespace livemv
