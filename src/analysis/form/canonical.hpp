// Forms in which expressions that are written differently, and mean the same, are equal().
// They are for comparing only: never plan one.
#pragma once

#include "analysis/form/expression.hpp"

namespace livemv {

// One step, for a node whose operands are canonical: operands of a commutative operator are
// ordered, NOT is pushed down, and a bound on an integer or a date is closed.
//     NOT (8::bigint > qty)   and   qty > 7.5   both become   qty >= 8
Node* canonical_step(Node* node);

// The canonical form of a whole expression, subqueries included, without the labels at its top.
Node* canonical(const void* expr);

// Inside `work`, sublinks are left as they are written. That saves a copy of each whole subquery,
// where there is nothing to compare them with.
void without_canonical_sublinks(FunctionRef<void()> work);

// Whether two range table entries, or two CTEs, give the same rows whatever their aliases.
bool same_entry(const RangeTblEntry* entry, const RangeTblEntry* other);
bool same_cte(const CommonTableExpr* cte, const CommonTableExpr* other);

}  // namespace livemv
