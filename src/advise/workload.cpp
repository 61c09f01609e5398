#include "advise/workload.hpp"

#include "advise/parameters.hpp"
#include "analysis/form/expression.hpp"
#include "analysis/form/flatten.hpp"
#include "pg/catalogs.hpp"
#include "pg/errors.hpp"
#include "pg/planner.hpp"
#include "pg/rights.hpp"
#include "pg/scoped.hpp"
#include "pg/seal.hpp"

namespace livemv::advise {
namespace {

constexpr size_t max_recorded = 100;

// Hidden statements have no queryid. Comments and parentheses may come before the first keyword.
constexpr const char* recorded_query = R"(
  SELECT s.query, s.userid, pg_catalog.sum(s.total_exec_time), pg_catalog.sum(s.rows),
    pg_catalog.sum(s.calls)
  FROM %s.pg_stat_statements s JOIN pg_catalog.pg_roles r ON r.oid OPERATOR(pg_catalog.=) s.userid
  WHERE s.dbid OPERATOR(pg_catalog.=) '%u' AND s.queryid IS NOT NULL
    AND s.query OPERATOR(pg_catalog.~*) E'^(\\s|[(]|/[*].*[*]/|--[^\\n]*\\n)*(select|with|prepare)\\M'
    AND s.query OPERATOR(pg_catalog.!~) E'\\m(pg_stat_statements|livemv[.])'
  GROUP BY 1, 2 ORDER BY 3 DESC, 1)";

[[noreturn]] void refuse(const char* message) {
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg_internal("%s", message));
}

const char* statistics_schema() {
  const Oid extension = get_extension_oid("pg_stat_statements", true);
  if (!OidIsValid(extension)) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("there are no queries to advise on"),
            errdetail("Extension \"pg_stat_statements\" is not installed in this database."),
            errhint("Pass the queries as an array, or create that extension."));
  }
  const Vector<HeapTuple> rows =
      rows_with(ExtensionRelationId, ExtensionOidIndexId, Anum_pg_extension_oid, extension);
  if (rows.empty()) elog(ERROR, "could not find extension %u", extension);
  return get_namespace_name(form_of<FormData_pg_extension>(rows[0])->extnamespace);
}

Vector<Statement*> read_statistics() {
  Vector<Statement*> statements;
  MemoryContext outer = CurrentMemoryContext;
  const char* sql = psprintf(recorded_query, quote_identifier(statistics_schema()), MyDatabaseId);
  SPI_connect();
  if (SPI_execute(sql, true, 0) != SPI_OK_SELECT) elog(ERROR, "could not read pg_stat_statements");
  for (HeapTuple row : std::span(SPI_tuptable->vals, SPI_processed)) {
    const InContext in_outer(outer);
    const auto field = [&](int number) { return SPI_getvalue(row, SPI_tuptable->tupdesc, number); };
    const auto number = [&](int column) { return strtod(field(column), nullptr); };
    statements.push_back(create<Statement>(field(1), atooid(field(2)), number(3),
                                           number(4) / std::max(number(5), 1.0)));
  }
  SPI_finish();
  return statements;
}

bool reads_user_table(const Query* query) {
  return any_node(query, [](Node* node, int) {
    const auto* entry = as<RangeTblEntry>(node);
    return entry != nullptr && entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW &&
           !is_built_in(entry->relid);
  });
}

const ErrorData* error_as(Oid role, FunctionRef<void()> work) {
  return attempt([&] {
    with_identity(role,
                  security_context() | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION,
                  [&] { with_settings({}, work); });
  });
}

// A recorded statement was valid when it ran.
const char* why_invalid(const Statement& statement, const ErrorData* error) {
  constexpr std::array from_parameters{ERRCODE_SYNTAX_ERROR,       ERRCODE_UNDEFINED_FUNCTION,
                                       ERRCODE_AMBIGUOUS_FUNCTION, ERRCODE_INDETERMINATE_DATATYPE,
                                       ERRCODE_DATATYPE_MISMATCH,  ERRCODE_GROUPING_ERROR};
  if (!statement.time || strchr(statement.text, '$') == nullptr ||
      std::ranges::count(from_parameters, error->sqlerrcode) == 0) {
    return error->message;
  }
  return psprintf("it is not valid with parameters for its constants (%s), so pass it as text",
                  error->message);
}

// Returns the error of the first reading if none of them is valid.
const char* analyze(Statement& statement, Query*& query) {
  const char* problem = nullptr;
  for (const char* text : readings_of(statement.text)) {
    const ErrorData* error = error_as(statement.role, [&] {
      const List* rewritten = QueryRewrite(parse_query(text));
      if (list_length(rewritten) != 1 || nth<Query>(rewritten, 0)->commandType != CMD_SELECT)
        refuse("it is not a SELECT");
      query = nth<Query>(rewritten, 0);
    });
    statement.is_normalized = strcmp(text, statement.text) != 0;
    if (error == nullptr) return nullptr;
    if (problem == nullptr) problem = why_invalid(statement, error);
  }
  return problem;
}

// Returns one for each guess at its parameters.
Vector<Statement*> prepare(Statement& statement) {
  CHECK_FOR_INTERRUPTS();
  Query* query = nullptr;
  const PlannedStmt* plan = nullptr;
  const char*& problem = statement.problem;
  problem = analyze(statement, query);
  if (problem == nullptr) problem = attempt_as(statement.role, [&] { plan = plain_plan(query); });
  if (problem == nullptr) problem = attempt_as(GetUserId(), [&] { check_plan_rights(plan); });
  if (problem == nullptr)
    problem = attempt_as(statement.role, [&] { query = fold_constants(flatten(query)); });
  // As the caller, who gets to see what the guesses take from statistics.
  Vector<Guess> guesses;
  if (problem == nullptr) {
    problem = attempt_as(GetUserId(), [&] {
      statement.assumed_bounds = assume_time_bounds(query);
      statement.is_normalized |= statement.assumed_bounds != NIL;
      guesses = guesses_for(query, statement.rows);
    });
  }
  if (problem != nullptr) return {&statement};

  Vector<Statement*> result;
  for (const Guess& guess : guesses) {
    auto* guessed = create<Statement>(statement);
    guessed->guess = guess;
    guessed->is_normalized |= guess.assumed != NIL;
    guessed->share = 1.0 / static_cast<double>(guesses.size());
    guessed->problem = attempt_as(statement.role, [&] {
      guessed->cost = plan_of_tree(guess.query)->total_cost;
      guessed->query = guess.query;
    });
    result.push_back(guessed);
  }
  return result;
}

}  // namespace

const char* attempt_as(Oid role, FunctionRef<void()> work) {
  const ErrorData* error = error_as(role, work);
  return error != nullptr ? error->message : nullptr;
}

Query* parse_query(const char* text) {
  const List* statements = raw_parser(text, RAW_PARSE_DEFAULT);
  if (list_length(statements) != 1)
    refuse(psprintf("the text holds %d statements", list_length(statements)));
  auto* statement = nth<RawStmt>(statements, 0);
  if (!IsA(statement->stmt, SelectStmt)) refuse("it is not a SELECT");
  Oid* types = nullptr;
  int count = 0;
  Query* query = parse_analyze_varparams(statement, text, &types, &count, nullptr);
  if (query->commandType != CMD_SELECT || query->hasModifyingCTE) refuse("it writes to a table");
  return query;
}

PlannedStmt* plain_plan(const Query* query) { return plan_verbatim(copy(query)); }

const Plan* plan_of_tree(const Query* query, const SourceIndex* index) {
  Query* sealed = copy(query);
  seal(sealed);
  if (index != nullptr) return plan_with_index(sealed, *index)->planTree;
  return plan_verbatim(sealed)->planTree;
}

Vector<Statement*> given_statements(const Vector<const char*>& texts) {
  Vector<Statement*> statements;
  for (const char* text : texts) {
    for (Statement* guessed : prepare(*create<Statement>(text, GetUserId())))
      statements.push_back(guessed);
  }
  return statements;
}

Vector<Statement*> recorded_statements() {
  Vector<Statement*> statements;
  size_t count = 0;
  for (Statement* statement : read_statistics()) {
    const Vector<Statement*> guessed = prepare(*statement);
    if (guessed[0]->query != nullptr && !reads_user_table(guessed[0]->query)) continue;
    statements.insert(statements.end(), guessed.begin(), guessed.end());
    if (++count == max_recorded) break;
  }
  return statements;
}

}  // namespace livemv::advise
