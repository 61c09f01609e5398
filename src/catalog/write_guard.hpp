// The triggers that refuse direct writes to a maintained table. One is for statements, and one for
// the rows of those that fire no statement trigger, such as a subscription's.
#pragma once

#include "catalog/triggers.hpp"

namespace livemv {

// Whether both are there, and fire always. Takes no lock.
bool is_write_guarded(Oid table);

// Mends both triggers as far as `repair` says. The caller has checked rights.
void install_write_guard(Oid table, Repair repair);
void drop_write_guard(Oid table);

bool is_write_guard(Oid table, Oid trigger);

}  // namespace livemv
