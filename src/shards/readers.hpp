// Who may read a sharded view, and so each node's copy of it.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

// Each is a column's number, or 0 for the whole view, a space, and a role's name or "public".
using Readers = Vector<const char*>;

Readers readers_of(Oid view);

// Neither waits for the view's readers. The caller has checked that it has the owner's rights.
void revoke_from_others(Oid view, const Readers& readers);
void grant_to(Oid view, const Readers& readers);

}  // namespace livemv
