// Judges users' functions by their bodies, whatever their labels.
#pragma once

#include "analysis/definition/effects.hpp"

namespace livemv {

// Whether it is in SQL or PL/pgSQL.
bool shows_its_body(const FormData_pg_proc* function);

// Adds what the bodies of `effects.functions` depend on, and those of all that they call. A body
// that reads a table, the clock, the role or a setting that cannot be pinned, or that calls
// something volatile, makes the result unstable. A body in C or in another language shows nothing
// here, and is watched as it runs: see maintain/drift.hpp.
void add_bodies(Effects& effects, NameScope scope);

// What one function names, if its body is text in SQL or PL/pgSQL. This counts the statements that
// cannot reach the result too. The scope is the one inside the function.
Effects find_names_in_text(HeapTuple row, NameScope scope);

// Whether it may declare a variable with %TYPE. PL/pgSQL resolves that once in each connection.
bool may_borrow_type(Oid function);

}  // namespace livemv
