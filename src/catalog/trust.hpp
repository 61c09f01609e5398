// Whose views may answer other people's queries on a source. A view's owner can store any rows in
// it, and its indexes run the owner's code, so substituting it puts the reader in the owner's
// hands.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// True for a superuser, for the source's owner, and for a role that the owner trusts.
bool is_trusted(Oid role, Oid source);

// The caller owns the source. Trust is kept by name, and lapses if the source changes its owner.
void set_trust(Oid role, Oid source, bool trusted);

}  // namespace livemv
