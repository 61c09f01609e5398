// The SQL/JSON expressions of PostgreSQL 16 and later.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

struct JsonUse {
  List* printed;        // the values that it turns into JSON
  Oid parsed;           // the type into which it turns JSON, or invalid
  bool compares_times;  // its path may convert between time zones
};

// None for any other node.
std::optional<JsonUse> sql_json_use(const Node* node);

// Whether the node is a clause of such an expression, such as its FORMAT, and not a value.
bool is_sql_json_clause(const Node* node);

// The call inside a JSON_ARRAYAGG or a JSON_OBJECTAGG. Null for any other node.
const Node* sql_json_aggregate(const Node* node);

}  // namespace livemv
