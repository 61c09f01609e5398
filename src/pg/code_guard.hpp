// Checks whose code runs with whose rights.
//
// A role lends its rights to the code that its statement or its view's definition names, and to
// code whose owner has those rights anyway. No other user's function may run with them. The server
// looks up every function through one hook, where this file enforces that.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/server.hpp"

namespace livemv {

// For livemv's own work, which is done with the rights of whoever set it off. Until the role
// changes, a function whose owner lacks those rights raises an error in place of running.
void without_others_code(FunctionRef<void()> work);

// Whether that, or with_borrowed_rights, is running.
bool is_code_guarded();

// Within that, for a statement or a trigger that is the current role's own.
void with_callers_code(FunctionRef<void()> work);

// For work that livemv does under a role that it has assumed.
void with_borrowed_rights(FunctionRef<void()> work);
bool has_borrowed_rights();
// The role that set that work off, or else the current one.
Oid borrower();

// The planner also runs code that a query does not name, such as that of its tables' indexes,
// constraints, statistics, partition keys and types. If the query is ours, or is planned with
// borrowed rights, each such function whose owner lacks the current role's rights runs as its
// owner.
void guard_planning(const Query* query, bool is_ours, FunctionRef<void()> plan);

// Whether the function's owner has the role's rights too, or it is written in C.
bool is_trusted_function(Oid function, Oid role);

// The type that a node makes a value of, in a way that runs the checks of the domains in that type.
// It is invalid for any other node.
Oid checked_type(const Node* node);

// Whether one node calls a function that passes the test.
bool calls_function(Node* node, FunctionRef<bool(Oid function)> test);

// For the hooks. The server never inlines a guarded function, and reports each call of it.
bool is_guarded_function(Oid function);
void guard_call(FmgrHookEventType event, FmgrInfo* call);
void guard_indexes(Oid relid, RelOptInfo* table);
void guard_reads(const List* range_table);

}  // namespace livemv
