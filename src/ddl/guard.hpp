// Commands on the objects that a live view needs.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// Raises an error if the relation is a side relation or an index of ours that serves a live view.
// `verb` completes "cannot ...".
void refuse_if_ours(Oid relid, const char* verb);

// The same for every object that a statement would rename, move, refresh or give away. A
// statement that drops or creates one may be changed, as by IF EXISTS or OR REPLACE.
void guard_statement(const Node* statement);

}  // namespace livemv
