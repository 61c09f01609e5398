// What an aggregate makes of repeated rows and of NULLs. With algebra.hpp, this is all that the
// matcher knows of aggregates.
#pragma once

#include "analysis/aggregate/algebra.hpp"

namespace livemv {

// Whether the result depends only on which rows there are, and not on how often each occurs.
bool ignores_duplicates(const Aggref* call);

// Whether a row whose first argument is NULL leaves the result alone.
bool ignores_nulls(const Aggref* call);

// The same call in the form that is most likely to be stored: count(x) is count(*) if x is never
// NULL, max(DISTINCT x) is max(x), and sum(CASE WHEN c THEN x END) is sum(x) FILTER (WHERE c).
Aggref* simplest_call(const Aggref* call, FunctionRef<bool(Node*)> not_null);

// A copy of a call of one argument, with another argument of the same type.
Aggref* with_argument(const Aggref* call, const void* argument);
// The only argument, or null.
Node* sole_argument(const Aggref* call);

// For a sum of integers, the sums of the same values as each wider type.
List* wider_sums(const Aggref* call);

// The result of a call with no FILTER over `times` copies of one row, as an expression on its
// argument: sum(x) is x * times. `times` is a positive bigint, and is asked for only if it matters.
// Null if there is no exact such expression, or if `times` returns null.
Node* over_copies(const Aggref* call, FunctionRef<Node*()> times);

// A call with no FILTER as an expression over other calls, where that is exact: sum(x * k) is
// sum(x) * k if k is the same in all rows, and sum(x + y) is sum(x) + sum(y) if neither is NULL.
// There must be rows: sum(coalesce(x, 0)) is then coalesce(sum(x), 0).
// `result_of` gives a call's result, and `constant` the value of an expression that does not vary;
// each returns null if it cannot.
struct Distribution {
  FunctionRef<Node*(const Aggref*)> result_of;
  FunctionRef<Node*(Node*)> constant;
  FunctionRef<bool(Node*)> not_null;
};
Node* distribute(const Aggref* call, const Distribution& parts);

}  // namespace livemv
