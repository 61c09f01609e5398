// Builds calls of functions and aggregates, for the algebra.
#pragma once

#include "pg/expressions.hpp"

namespace livemv {

// The function of this name in the extension's schema, or invalid if there is none.
Oid own_function(const char* name);

// A call that returns `type`, or else the function's declared type. It shares no node.
FuncExpr* call_function(Oid function, const List* arguments, Oid collation = InvalidOid,
                        Oid type = InvalidOid);

// The same with NULLs for its arguments, `count` of them of one type.
FuncExpr* call_with_placeholders(Oid function, int count, Oid argument_type, Oid collation,
                                 Oid type = InvalidOid);

Aggref* call_aggregate(Oid aggregate, const List* arguments, const Expr* filter = nullptr,
                       Oid collation = InvalidOid, Oid type = InvalidOid);

// Another aggregate over the same rows and arguments as `call`, DISTINCT included.
Aggref* call_sibling(const Aggref* call, Oid aggregate);

// livemv.merge_all: the aggregate that merges these states with a function.
Aggref* merge_all(const Expr* states, Oid merge, Oid collation = InvalidOid);

// The arguments of a call, without those that only its ORDER BY reads.
List* arguments_of(const Aggref* call);

// CASE WHEN condition THEN value END, or the value if there is no condition.
Expr* only_when(const Expr* condition, Expr* value);

// COALESCE(value, otherwise), or the value if `otherwise` is NULL.
Expr* or_else(Expr* value, Const* otherwise);

}  // namespace livemv
