// pg_stat_statements replaces constants by parameters, and the result is often not valid SQL, as in
// `interval $1`. readings_of offers repaired texts, the least changed first, for the parser to try.
// assume_time_bounds then gives the bounds on times a likely value, from the column's statistics.
#include "advise/parameters.hpp"

#include "advise/estimate.hpp"
#include "analysis/form/expression.hpp"

namespace livemv::advise {
namespace {

struct Repair {
  const char* pattern;
  const char* replacement;
};

constexpr std::array syntax_repairs{
    Repair{R"(^prepare\s+\w+\s*(\(([^()]|\([^()]*\))*\))?\s*as\s)", ""},
    Repair{R"(\m(interval|date|timestamptz|timestamp(?:\s+with(?:out)?\s+time\s+zone)?)\s+(\$\d+))",
           R"(\2::\1)"},
    Repair{R"(\mextract\s*\(\s*(\$\d+)\s+from\M)", R"(pg_catalog.extract(\1,)"},
};

// With no other clue, the server takes a parameter for text or finds its operator ambiguous.
constexpr std::array type_repairs{
    Repair{R"(\m(then|else)\s+(\$\d+))", R"(\1 \2::integer)"},
    Repair{R"(\m(count|sum|select)(\s*\(?\s*)\$\d+)", R"(\1\21)"},
    Repair{R"(\m(current_date\s*[-+]\s*\$\d+)\M(?!::))", R"(\1::integer)"},
    Repair{R"(\m(any|all)\s*\(\s*array\s*\[\s*(\$\d+)(,\s*\$\d+|\s*/\*[^*]*\*/)*\s*\]\s*\))",
           R"(\1 (\2))"},
    Repair{R"(\m(generate_series\s*\(\s*\$\d+)((\s*,\s*\$\d+)+\s*\)))", R"(\1::integer\2)"},
};

// These would spoil some valid texts: what is added to a date is most often days, but not always.
constexpr std::array last_repairs{
    Repair{R"(\m((?:now\(\)|current_timestamp)\s*[-+]\s*\$\d+)\M(?!::|\s*\*))", R"(\1::interval)"},
    Repair{R"(([-+]\s*\$\d+)\M(?!::))", R"(\1::integer)"},
};

const char* repaired(const char* sql, std::span<const Repair> repairs) {
  Datum result = CStringGetTextDatum(sql);
  for (const Repair& repair : repairs) {
    result = DirectFunctionCall4Coll(
        textregexreplace, C_COLLATION_OID, result, CStringGetTextDatum(repair.pattern),
        CStringGetTextDatum(repair.replacement), CStringGetTextDatum("gi"));
  }
  return TextDatumGetCString(result);
}

bool is_word(char letter) {
  return isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

const char* lower_case(std::string_view sql) {
  char* result = pnstrdup(sql.data(), sql.size());
  std::ranges::transform(sql, result, [](char letter) { return pg_ascii_tolower(letter); });
  return result;
}

// The string, number or parameter at the start of `sql`, or the word if `bare`.
std::string_view constant_at(std::string_view sql, bool bare) {
  if (sql.starts_with('\'')) return sql.substr(0, sql.find('\'', 1) + 1);
  if (sql.starts_with('$')) return sql.substr(0, sql.find_first_not_of("0123456789", 1));
  if (sql.empty() || (!bare && isdigit(static_cast<unsigned char>(sql[0])) == 0)) return {};
  return {sql.begin(), std::ranges::find_if_not(sql, is_word)};
}

// What follows the same word and symbols as the parameter at `at`, in a GROUP BY or ORDER BY after
// `from`, and is not `taken`. A constant is better than another parameter.
std::string_view repeat_of(std::string_view sql, std::string_view lower, size_t at, size_t from,
                           const Vector<const char*>& taken) {
  size_t start = at;
  while (start > 0 && !is_word(sql[start - 1])) --start;
  while (start > 0 && is_word(sql[start - 1])) --start;
  const std::string_view lead = lower.substr(start, at - start);
  const auto is_cast_after = [&](std::string_view constant) {
    return std::string_view(constant.end(), sql.end()).starts_with(")::");
  };
  const bool is_cast = is_cast_after(constant_at(sql.substr(at), false));
  std::string_view parameter;
  for (size_t repeat = lower.find(lead, lower.find(" by", from)); repeat != sql.npos;
       repeat = lower.find(lead, repeat + 1)) {
    const std::string_view found =
        constant_at(sql.substr(repeat + lead.size()), lead.starts_with("extract"));
    if (found.empty() || std::ranges::count(taken, found.data()) > 0) continue;
    // A JSON field that is cast is not the label that is grouped by.
    if (lead.ends_with("->>") && is_cast_after(found) != is_cast) continue;
    if (!found.starts_with('$')) return found;
    if (parameter.empty()) parameter = found;
  }
  return parameter;
}

// An output that GROUP BY repeats keeps its constants there, or has other parameters there:
//     SELECT attrs->>$1, count(*) FROM t GROUP BY attrs->>'size'
// Each of those goes to the first parameter like it, or to all of them.
const char* with_repeats(std::string_view sql, bool to_all) {
  const std::string_view lower = lower_case(sql);
  Vector<const char*> taken;
  StringInfoData result;
  initStringInfo(&result);
  for (size_t at = 0; at < sql.size(); ++at) {
    CHECK_FOR_INTERRUPTS();
    std::string_view piece =
        sql[at] == '$' ? repeat_of(sql, lower, at, to_all ? 0 : at, taken) : "";
    if (piece.empty()) {
      piece = sql.substr(at, 1);
    } else {
      at += constant_at(sql.substr(at), false).size() - 1;
      if (!to_all) taken.push_back(piece.data());
    }
    appendBinaryStringInfo(&result, piece.data(), static_cast<int>(piece.size()));
  }
  return result.data;
}

Datum midnight_before(int64 time, Oid type) {
  if (type == DATEOID) return DateADTGetDatum(static_cast<DateADT>(time / USECS_PER_DAY));
  return DirectFunctionCall2(type == TIMESTAMPOID ? timestamp_trunc : timestamptz_trunc,
                             CStringGetTextDatum("day"), TimestampGetDatum(time));
}

bool is_unknown_time(const Node* expr) {
  return is_time(exprType(expr)) && has_parameter(expr) && !contain_var_clause(as_node(expr)) &&
         !has_outer_reference(expr) && !has_sublink(expr);
}

// A time plus or minus an interval, or null.
OpExpr* as_move(const Node* time) {
  auto* move = as<OpExpr>(time);
  return move != nullptr && exprType(as_node(llast(move->args))) == INTERVALOID ? move : nullptr;
}

// Whether the matcher could tell that it is a midnight, were its constants there.
bool may_be_midnight(const Node* time) {
  if (!contain_mutable_functions(as_node(time))) return true;
  while (const OpExpr* move = as_move(time)) time = nth<Node>(move->args, 0);
  constexpr std::array<Oid, 4> floors{F_DATE_TRUNC_TEXT_TIMESTAMP, F_DATE_TRUNC_TEXT_TIMESTAMPTZ,
                                      F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, F_TIMESTAMPTZ_DATE};
  const auto* call = as<FuncExpr>(time);
  return exprType(time) == DATEOID ||
         (call != nullptr && std::ranges::count(floors, call->funcid) > 0);
}

// The clock stays, since it decides whether the bound cuts a day.
void assume_move(OpExpr* move, int64 time) {
  const auto days =
      static_cast<int32>((time - GetCurrentStatementStartTimestamp()) / USECS_PER_DAY);
  const bool is_back = strcmp(get_opname(move->opno), "-") == 0;
  Const* step = makeNullConst(INTERVALOID, -1, InvalidOid);
  step->constisnull = false;
  step->constvalue = PointerGetDatum(create<Interval>(Interval{.day = is_back ? -days : days}));
  list_last_cell(move->args)->ptr_value = step;
}

// Returns what now stands for the bound, or null.
Node* assume_bound(const Query* level, OpExpr* operation) {
  const std::optional<Comparison> comparison = as_comparison(operation);
  if (!comparison || !comparison->is_bound()) return nullptr;
  const bool mirrored = is_unknown_time(comparison->left);
  Node* bound = mirrored ? comparison->left : comparison->right;
  const auto* column = as<Var>(unlabelled(mirrored ? comparison->right : comparison->left));
  if (!is_unknown_time(bound) || column == nullptr || column->varlevelsup != 0 ||
      !is_time(column->vartype)) {
    return nullptr;
  }
  const TimeSpan span = visible_time_span(rte_at(level, column->varno), column);
  const bool is_lower = (comparison->strategy > BTEqualStrategyNumber) != mirrored;
  const int64 time =
      is_lower ? span.last - (span.last / 3 - span.first / 3) : span.last + USECS_PER_DAY;
  if (OpExpr* move = as_move(bound); move != nullptr && !has_parameter(linitial(move->args))) {
    assume_move(move, is_lower ? time : span.last - USECS_PER_DAY);
    return bound;
  }
  if (!may_be_midnight(bound)) return nullptr;
  Const* value = makeNullConst(exprType(bound), -1, InvalidOid);
  value->constisnull = false;
  value->constvalue = midnight_before(time, exprType(bound));
  // With <= or >, whole days end at their last microsecond.
  const bool has_equal = comparison->strategy == BTLessEqualStrategyNumber ||
                         comparison->strategy == BTGreaterEqualStrategyNumber;
  if (has_equal != is_lower && exprType(bound) != DATEOID)
    value->constvalue = TimestampGetDatum(DatumGetTimestamp(value->constvalue) - 1);
  list_nth_cell(operation->args, mirrored ? 0 : 1)->ptr_value = value;
  return as_node(value);
}

}  // namespace

bool is_parameter(const Node* node) {
  return IsA(node, Param) && cast<Param>(node)->paramkind == PARAM_EXTERN;
}

bool has_parameter(const void* tree) {
  return any_node(tree, [](Node* node, int) { return is_parameter(node); });
}

Vector<const char*> readings_of(const char* text) {
  if (strchr(text, '$') == nullptr) return {text, repaired(text, syntax_repairs)};
  Vector<const char*> readings;
  for (const char* sql : {text, with_repeats(text, false), with_repeats(text, true)}) {
    readings.push_back(repaired(sql, syntax_repairs));
    readings.push_back(repaired(readings.back(), type_repairs));
    readings.push_back(repaired(readings.back(), last_repairs));
  }
  return readings;
}

List* assume_time_bounds(Query* query) {
  List* assumed = NIL;
  for (const Query* level : nodes_in<Query>(query)) {
    for (OpExpr* test : nodes_in<OpExpr>(list_of(level->jointree, level->targetList), 0)) {
      if (Node* bound = assume_bound(level, test)) assumed = lappend(assumed, bound);
    }
  }
  return assumed;
}

}  // namespace livemv::advise
