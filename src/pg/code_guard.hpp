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

// The planner also runs code that a query does not name: the functions in its tables' indexes,
// constraints, statistics and partition keys. Here those run as the table's owner.
void guard_planning(const Query* query, FunctionRef<void()> plan);

// Whether the function's owner has the role's rights too, or it is written in C.
bool is_trusted_function(Oid function, Oid role);

// Whether one node calls a function that passes the test, and whether any node of a tree does.
bool calls_function(Node* node, FunctionRef<bool(Oid function)> test);
bool any_function(const void* tree, FunctionRef<bool(Oid function)> test);

// For the hooks. The server never inlines a guarded function, and reports each call of it.
bool is_guarded_function(Oid function);
void guard_call(FmgrHookEventType event, Oid function);
void guard_reads(const List* range_table);

}  // namespace livemv
