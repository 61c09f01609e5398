#include "pg/sql_json.hpp"

namespace livemv {

std::optional<JsonUse> sql_json_use([[maybe_unused]] const Node* node) {
#if PG_VERSION_NUM >= 160000
  if (IsA(node, JsonConstructorExpr)) {
    return JsonUse{reinterpret_cast<const JsonConstructorExpr*>(node)->args, InvalidOid, false};
  }
#endif
#if PG_VERSION_NUM >= 170000
  if (IsA(node, JsonExpr)) {
    const auto* expr = reinterpret_cast<const JsonExpr*>(node);
    const Const* path = as<Const>(expr->path_spec);
    bool compares_times = path == nullptr || expr->passing_values != NIL;
    if (path != nullptr && !path->constisnull) {
      const char* text = DatumGetCString(DirectFunctionCall1(jsonpath_out, path->constvalue));
      compares_times |= strstr(text, ".date") != nullptr || strstr(text, ".time") != nullptr;
    }
    return JsonUse{expr->passing_values, expr->returning->typid, compares_times};
  }
#endif
  return std::nullopt;
}

bool is_sql_json_clause([[maybe_unused]] const Node* node) {
#if PG_VERSION_NUM >= 170000
  if (IsA(node, JsonBehavior)) return true;
#endif
#if PG_VERSION_NUM >= 160000
  return IsA(node, JsonFormat) || IsA(node, JsonReturning) || IsA(node, JsonValueExpr);
#else
  return false;
#endif
}

const Node* sql_json_aggregate([[maybe_unused]] const Node* node) {
#if PG_VERSION_NUM >= 160000
  if (IsA(node, JsonConstructorExpr)) {
    return as_node(reinterpret_cast<const JsonConstructorExpr*>(node)->func);
  }
#endif
  return nullptr;
}

}  // namespace livemv
