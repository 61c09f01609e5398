#include "pg/sql_json.hpp"

namespace livemv {
namespace {

constexpr size_t nowhere = std::string_view::npos;

// Whether the text ends with a string literal that starts with a year.
bool ends_with_date(std::string_view text) {
  if (text.ends_with(')')) text.remove_suffix(1);
  if (text.size() < 3 || !text.ends_with('"')) return false;
  const size_t open = text.rfind('"', text.size() - 2);
  if (open == nowhere || (open > 0 && (text[open - 1] == '.' || text[open - 1] == '$')))
    return false;
  return text.find_first_not_of("0123456789", open + 1) == open + 5 && text[open + 5] == '-';
}

// How many of the path's methods may give a time of day with no date.
int times_of_day_in(std::string_view path) {
  int count = 0;
  for (size_t at = 0; (at = path.find('.', at)) != nowhere; ++at) {
    const std::string_view method = path.substr(at, path.find(')', at) - at);
    if (method.starts_with(".time(")) ++count;
    if (method.starts_with(".datetime(") && method.find_first_of("Yy") == nowhere &&
        !ends_with_date(path.substr(0, at))) {
      ++count;
    }
  }
  return count;
}

}  // namespace

PathUse path_use(const Node* path, const List* passed) {
  constexpr bool has_time_tz = PG_VERSION_NUM >= 170000;
  const Const* constant = as<Const>(path);
  if (constant == nullptr) return {true, has_time_tz, true};
  if (constant->constisnull) return {};
  const std::string_view text = DatumGetCString(
      constant->consttype == JSONPATHOID ? DirectFunctionCall1(jsonpath_out, constant->constvalue)
                                         : constant->constvalue);
  int times = times_of_day_in(text);
  for (Node* value : each<Node>(passed)) {
    const Oid type = getBaseType(exprType(value));
    if (type == TIMEOID || type == TIMETZOID) ++times;
  }
  // Of two times that are compared, one may have a zone and the other none.
  const bool gives_zone = text.find(".time_tz(") != nowhere;
  return {passed != NIL || text.find(".date") != nowhere || text.find(".time") != nowhere,
          gives_zone, gives_zone || times > 1};
}

std::optional<JsonUse> sql_json_use([[maybe_unused]] const Node* node) {
#if PG_VERSION_NUM >= 160000
  if (IsA(node, JsonConstructorExpr)) {
    return JsonUse{reinterpret_cast<const JsonConstructorExpr*>(node)->args, InvalidOid, {}};
  }
#endif
#if PG_VERSION_NUM >= 170000
  if (IsA(node, JsonExpr)) {
    const auto* expr = reinterpret_cast<const JsonExpr*>(node);
    return JsonUse{expr->passing_values, expr->returning->typid,
                   path_use(expr->path_spec, expr->passing_values)};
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
