// Whether an expression is safe to evaluate. That means something else to each caller:
//
//   may_raise          Can it fail on a row that the query as written would have kept from it?
//                      The matcher and the barriers ask before they move a condition.
//   may_quote_values   If it fails, can the message show a value?
//                      The gate asks before it plans a definition inside a reader's statement.
//   may_react_to_rows  Can a reader learn anything from a row that it is later denied?
//                      The gate asks before it lets a reader's conditions see stale rows.
//   is_inert           Can it run inside any writer's statement, under any role and settings?
//                      Capture asks before it filters changes by a view's condition.
//   never_leaks        Is this one operator as good as leakproof? The last two build on it.
//
// Each errs on the safe side for an expression that it does not know.
#pragma once

#include "analysis/form/expression.hpp"

namespace livemv {

// False only where evaluation is known to succeed for every row.
bool may_raise(const void* expr);

// False only where no error of the query can have a value in its text.
bool may_quote_values(const Query* query);

// Whether the statement might raise an error on, or reveal, a row that it is not meant to see.
bool may_react_to_rows(const Query* query);

// Whether the condition raises no error, runs no user's code and reads no setting.
bool is_inert(const Node* condition);

// For an operator on values of `type`. The server does not mark the comparisons of numeric and enum
// values as leakproof, although they cannot fail.
bool never_leaks(Oid operation, Oid type);

// At least the number of digits on either side of a numeric's point. It is huge unless the
// expression is arithmetic on values of a declared size.
int64 most_digits(const Node* expr);

}  // namespace livemv
