// PostgreSQL stores no cast to the type that a value has already, so a rule cannot tell
// `paid::numeric / n` from `paid / n`. Once paid and n are integers, one gives 3.5 and the other 3.
//
// A suspension therefore notes what its operations work on. A type may change wherever the lost
// cast would make no difference to a value that both types hold: an integer's width anywhere,
// integer to numeric under a sum, a number to text under an equality.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv {

// For each operand of each operator, function, sort and grouping, the built-in type that stands for
// all those which the operation treats alike. This is a stored format.
Vector<Oid> operand_types(const Query* query);

// Raises an error unless the query, parsed anew from the same text, still has these.
void require_operand_types(const Query* query, const Vector<Oid>& before);

}  // namespace livemv
