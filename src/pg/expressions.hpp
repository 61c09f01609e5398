// Builds small expressions. Each takes its operands as they are, and copies none.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// IS [NOT] NULL, of the value as a whole even if it is a row.
Node* make_null_test(const void* expr, NullTestType type);
Node* make_boolean_test(const void* expr, BoolTestType type);

// These two take their type and collation from `then` and from `first`.
Node* make_case(const void* condition, const void* then, const void* otherwise);
Node* make_coalesce(const void* first, const void* second);

Expr* make_exists(Query* subquery);

Const* int8_constant(int64 value);
Node* make_bigint(int64 value);  // the same, as a Node
// A NULL with the type, typmod and collation of `model`.
Node* make_null_like(const void* model);

// AND, which is true of no conditions, and OR, which is false.
Node* all_of(const List* conditions);
Node* any_of(const List* conditions);

}  // namespace livemv
