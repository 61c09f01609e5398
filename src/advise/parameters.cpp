#include "advise/parameters.hpp"

#include "advise/estimate.hpp"
#include "analysis/block_expression.hpp"

namespace livemv::advise {
namespace {

struct Repair {
  const char* pattern;
  const char* replacement;
};

// Days, because they roll up to every longer unit.
constexpr std::array syntax_repairs{
    Repair{R"(\m(interval|date|timestamptz|timestamp(?:\s+with(?:out)?\s+time\s+zone)?)\s+(\$\d+))",
           R"(\2::\1)"},
    Repair{R"(\m(date_trunc|date_part|extract)\s*\(\s*\$\d+)", R"(\1('day')"},
};

// With no other clue, the server takes a parameter for text or finds its operator ambiguous.
constexpr std::array type_repairs{
    Repair{R"(\m(then|else)\s+(\$\d+))", R"(\1 \2::integer)"},
    Repair{R"(\m(count|sum|select)(\s*\(?\s*)\$\d+)", R"(\1\21)"},
    Repair{R"(\m(current_date\s*[-+]\s*\$\d+)\M(?!::))", R"(\1::integer)"},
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

// The string or number at the start of `sql`, or the word if `bare`.
std::string_view constant_at(std::string_view sql, bool bare) {
  if (sql.starts_with('\'')) return sql.substr(0, sql.find('\'', 1) + 1);
  if (sql.empty() || (!bare && isdigit(static_cast<unsigned char>(sql[0])) == 0)) return {};
  return {sql.begin(), std::ranges::find_if_not(sql, is_word)};
}

// An output that GROUP BY repeats keeps its constants there. A parameter takes the constant that
// follows the same word and symbols:  SELECT attrs->>$1, count(*) FROM t GROUP BY attrs->>'size'
const char* with_repeated_constants(std::string_view sql) {
  const std::string_view lower = lower_case(sql);
  StringInfoData result;
  initStringInfo(&result);
  for (size_t at = 0; at < sql.size(); ++at) {
    CHECK_FOR_INTERRUPTS();
    std::string_view piece = sql.substr(at, 1);
    if (sql[at] == '$') {
      size_t start = at;
      while (start > 0 && !is_word(sql[start - 1])) --start;
      while (start > 0 && is_word(sql[start - 1])) --start;
      const std::string_view lead = lower.substr(start, at - start);
      const size_t repeat = lower.find(lead, lower.find("group by", at));
      const std::string_view constant =
          repeat == sql.npos
              ? ""
              : constant_at(sql.substr(repeat + lead.size()), lead.starts_with("extract"));
      if (!constant.empty()) {
        piece = constant;
        at += constant_at(sql.substr(at + 1), false).size();
      }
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

bool is_parameter(const Node* node) {
  return IsA(node, Param) && cast<Param>(node)->paramkind == PARAM_EXTERN;
}

// now() - $1, or current_date - $1 with an interval.
bool is_unknown_move(const Node* expr) {
  const auto* move = as<OpExpr>(expr);
  if (move == nullptr || contain_var_clause(as_node(expr))) return false;
  const Node* step = as_node(llast(move->args));
  return is_parameter(step) && exprType(step) == INTERVALOID;
}

bool is_unknown_time(const Node* expr) {
  return is_time(exprType(expr)) && (is_parameter(expr) || is_unknown_move(expr));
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

bool assume_bound(const Query* level, OpExpr* operation) {
  const std::optional<Comparison> comparison = as_comparison(operation);
  if (!comparison || comparison->strategy == BTEqualStrategyNumber ||
      comparison->strategy == not_equal_strategy) {
    return false;
  }
  const bool mirrored = is_unknown_time(comparison->left);
  Node* bound = mirrored ? comparison->left : comparison->right;
  const auto* column = as<Var>(mirrored ? comparison->right : comparison->left);
  if (!is_unknown_time(bound) || column == nullptr || column->varlevelsup != 0 ||
      !is_time(column->vartype)) {
    return false;
  }
  const TimeSpan span = time_span(rte_at(level, column->varno), column);
  const bool is_lower = (comparison->strategy > BTEqualStrategyNumber) != mirrored;
  const int64 time =
      is_lower ? span.last - (span.last / 3 - span.first / 3) : span.last + USECS_PER_DAY;
  if (auto* move = as<OpExpr>(bound)) {
    assume_move(move, time);
    return true;
  }
  Const* value = makeNullConst(exprType(bound), -1, InvalidOid);
  value->constisnull = false;
  value->constvalue = midnight_before(time, exprType(bound));
  // With <= or >, whole days end at their last microsecond.
  const bool has_equal = comparison->strategy == BTLessEqualStrategyNumber ||
                         comparison->strategy == BTGreaterEqualStrategyNumber;
  if (has_equal != is_lower && exprType(bound) != DATEOID)
    value->constvalue = TimestampGetDatum(DatumGetTimestamp(value->constvalue) - 1);
  list_nth_cell(operation->args, mirrored ? 0 : 1)->ptr_value = value;
  return true;
}

}  // namespace

bool has_parameter(const void* tree) {
  return any_node(tree, [](Node* node, int) { return is_parameter(node); });
}

Vector<const char*> readings_of(const char* text) {
  if (strchr(text, '$') == nullptr) return {text};
  const char* valid = repaired(text, syntax_repairs);
  const char* grouped = repaired(with_repeated_constants(text), syntax_repairs);
  return {valid, grouped, repaired(valid, type_repairs), repaired(grouped, type_repairs)};
}

bool guesses_unit(const char* text, const char* reading) {
  return strstr(text, "'day'") == nullptr && strstr(reading, "'day'") != nullptr;
}

bool assume_time_bounds(Query* query) {
  bool assumed = false;
  any_node(query, [&](Node* node, int) {
    const Query* level = as<Query>(node);
    if (level == nullptr) return false;
    return any_node(level->jointree, [&](Node* part, int depth) {
      if (depth == 0 && IsA(part, OpExpr)) assumed |= assume_bound(level, cast<OpExpr>(part));
      return false;
    });
  });
  return assumed;
}

}  // namespace livemv::advise
