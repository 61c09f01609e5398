// Commands on the objects that a live view needs.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// Raises an error if the relation is a side relation or an index of ours that serves a live view.
// `verb` completes "cannot ...".
void refuse_if_ours(Oid relid, const char* verb);

// Calls refuse_if_ours for every object that a statement would rename, move, refresh or give away.
// A statement that drops or creates one of ours may be changed, as if it had IF EXISTS or OR
// REPLACE.
void guard_statement(const Node* statement);

}  // namespace livemv
