// The SQL/JSON expressions of PostgreSQL 16 and later.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// What a JSON path reads when it converts between times with and without a zone.
struct PathUse {
  bool reads_zone;
  bool always_reads_zone;  // even in a function that refuses such conversions
  bool reads_clock;        // a time of day gets the offset that its zone has today
};

// A path that is not a constant may do anything. `passed` are the values of its variables.
PathUse path_use(const Node* path, const List* passed = NIL);

struct JsonUse {
  List* printed;  // the values that it turns into JSON
  Oid parsed;     // the type into which it turns JSON, or invalid
  PathUse path;
};

// Says what a SQL/JSON expression converts. Returns none for any other node.
std::optional<JsonUse> sql_json_use(const Node* node);

// Whether the node is a clause of such an expression, such as its FORMAT, and not a value.
bool is_sql_json_clause(const Node* node);

// The call inside a JSON_ARRAYAGG or a JSON_OBJECTAGG. Null for any other node.
const Node* sql_json_aggregate(const Node* node);

}  // namespace livemv
