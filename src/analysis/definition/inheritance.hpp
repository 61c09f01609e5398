#pragma once

#include "pg/memory.hpp"

namespace livemv {

struct Family {
  Vector<Oid> tables;  // the table itself, then its partitions or children at every level
  // Partitions whose detach is pending, and those under them. New queries do not read them.
  Vector<Oid> detaching;
};

// It takes no lock, so a member may be gone by the time the caller looks it up.
Family family_of(Oid relid, bool inherit);

}  // namespace livemv
