#include "pg/view_text.hpp"

#include "pg/code_guard.hpp"
#include "pg/errors.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

constexpr std::initializer_list<SettingValue> fixed_syntax{
    {"search_path", "pg_catalog, pg_temp"},
    {"DateStyle", "ISO, MDY"},
    {"IntervalStyle", "postgres"},
    {"TimeZone", "UTC"},
    {"extra_float_digits", "3"},
    {"lc_monetary", "C"},
    {"array_nulls", "on"},
    {"xmloption", "content"},
    {"standard_conforming_strings", "on"},
    {"transform_null_equals", "off"},
    {"quote_all_identifiers", "off"},
};

void refuse(const char* detail) {
  ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
          errmsg("the definition of a view must be one query"), errdetail("%s", detail));
}

Query* analyze_select(const char* text) {
  const List* statements = raw_parser(text, RAW_PARSE_DEFAULT);
  if (list_length(statements) != 1) refuse("The text is empty, or has several statements.");
  auto* statement = nth<RawStmt>(statements, 0);
  if (!IsA(statement->stmt, SelectStmt)) refuse("The statement is not a SELECT.");

  ParseState* state = make_parsestate(nullptr);
  state->p_sourcetext = text;
  Query* query = transformTopLevelStmt(state, statement);
  free_parsestate(state);
  if (query->commandType != CMD_SELECT) refuse("The statement has an INTO clause.");
  if (query->hasModifyingCTE) refuse("Its WITH clause has a statement that modifies data.");
  return query;
}

Node* without_implicit_casts(const void* tree) {
  return replace_nodes(tree, [](Node* node, int /*depth*/) -> Node* {
    if (!IsA(node, FuncExpr) && !IsA(node, RelabelType)) return nullptr;
    const Node* bare = strip_implicit_coercions(node);
    return bare != node ? without_implicit_casts(bare) : nullptr;
  });
}

}  // namespace

Query* parse_view_query(const char* text) {
  Query* query = nullptr;
  // The input function of a constant may run a domain's checks.
  with_positions_in(text, [&] { with_callers_code([&] { query = analyze_select(text); }); });
  return query;
}

void with_fixed_syntax(FunctionRef<void()> work) { with_settings(fixed_syntax, work); }

const char* portable_text(const Query* query, Oid owner) {
  const char* text = nullptr;
  with_fixed_syntax([&] {
    as_role(owner, [&] {
      text = pg_get_querydef(copy(query), false);
      const Query* exact = parse_view_query(text);
      attempt([&] {
        const char* loose = pg_get_querydef(cast<Query>(without_implicit_casts(query)), false);
        if (strcmp(loose, text) != 0 && equal(parse_view_query(loose), exact)) text = loose;
      });
    });
  });
  return text + strspn(text, " ");
}

Query* parse_portable_text(const char* text, Oid owner) {
  Query* query = nullptr;
  with_fixed_syntax([&] { as_role(owner, [&] { query = parse_view_query(text); }); });
  return query;
}

Vector<Oid> relations_in(const Query* query) {
  Set<Oid> relations;
  any_node(query, [&](Node* node, int /*depth*/) {
    const auto* entry = as<RangeTblEntry>(node);
    // On 15 a rule also has entries for OLD and NEW, which are not in FROM.
    if (entry != nullptr && entry->rtekind == RTE_RELATION && entry->inFromCl) {
      relations.insert(entry->relid);
    }
    return false;
  });
  return {relations.begin(), relations.end()};
}

}  // namespace livemv
