#include "advise/advise.hpp"

#include "advise/print.hpp"
#include "advise/search.hpp"
#include "catalog/trust.hpp"

namespace livemv {
namespace {

using namespace advise;

// A text that has several guesses is listed once.
void add_query(Vector<const char*>& queries, const Statement& statement) {
  if (std::ranges::count(queries, statement.text) == 0) queries.push_back(statement.text);
}

// The statements that create the indexes on sources which the savings count on.
const char* source_indexes_of(const Proposal& proposal) {
  const char* sql = "";
  Set<std::pair<Oid, std::string_view>> listed;
  for (const advise::Member& member : proposal.members) {
    const SourceIndex* index = member.statement->index;
    if (index != nullptr && listed.emplace(index->table, index->column).second)
      sql = psprintf("%s%s\n", sql, index->sql());
  }
  return sql;
}

bool assumes_midnight(const advise::Member& member) {
  for (const Node* bound : each<Node>(member.statement->assumed_bounds)) {
    if (IsA(bound, Const) && exprType(bound) != DATEOID) return true;
  }
  return false;
}

// What the reader of a proposal must know before running it.
const char* remarks_on(const Proposal& proposal, const WriteCost& cost) {
  const Sketch& sketch = proposal.best().sketch;
  StringInfoData text;
  initStringInfo(&text);
  appendStringInfoString(&text, cost.reason);
  for (const char* name : analyze_sketch(sketch).settings) {
    appendStringInfo(&text, "; it serves connections whose %s is %s", name,
                     quote_literal_cstr(GetConfigOption(name, false, false)));
  }
  if (sketch.filters != NIL)
    appendStringInfoString(&text, "; it has only the rows that pass the queries' own conditions");
  if (sketch.verbatim != nullptr)
    appendStringInfoString(&text,
                           "; it stores this query's own result, and serves no other constants");
  if (sketch.has_sets())
    appendStringInfo(&text, "; a write changes a row in each of its %zu grouping sets",
                     sketch.groupings.size());
  if (*source_indexes_of(proposal) != '\0')
    appendStringInfoString(
        &text, "; it counts on a new index on its source, which blocks writes while it is built");
  List* assumed = NIL;
  for (const advise::Member& member : proposal.members)
    assumed = list_concat_unique(assumed, member.statement->guess.assumed);
  for (const String* words : each<String>(assumed)) {
    appendStringInfo(&text, "%s%s",
                     words == linitial(assumed) ? "; for the parameters it assumes " : ", ",
                     words->sval);
  }
  if (std::ranges::any_of(proposal.members, assumes_midnight)) {
    appendStringInfoString(&text,
                           "; the saving is for ranges of whole days, and the sources supply any "
                           "part of one, best by an index");
  }
  for (const RangeTblEntry* table : each<RangeTblEntry>(sketch.tables)) {
    if (is_trusted(GetUserId(), table->relid)) continue;
    appendStringInfo(&text, "; run it as the owner of %s, or as a role that the owner trusts",
                     quote_identifier(get_rel_name(table->relid)));
    break;
  }
  return text.data;
}

const char* indexes_of(const Trial& trial, const char* view) {
  const char* sql = "";
  KeySet rest = trial.indexed;
  for (const TargetEntry* output : each<TargetEntry>(query_of(trial.sketch)->targetList)) {
    if ((rest & 1) != 0)
      sql = psprintf("%sCREATE INDEX ON %s (%s);\n", sql, view, quote_identifier(output->resname));
    rest >>= 1;
  }
  return sql;
}

Advice advice_to_create(const Proposal& proposal, const char* name) {
  const Trial& trial = proposal.best();
  Assert(trial.matched && trial.failure == nullptr);  // only a trial says what a view answers
  const WriteCost cost = write_cost_of(trial);
  const char* sql = psprintf(
      "%sCREATE MATERIALIZED VIEW %s AS\n %s;\n"
      "%sSELECT livemv.enable(%s);\n"
      "ANALYZE %s;",
      source_indexes_of(proposal), name, definition_of(trial.sketch), indexes_of(trial, name),
      quote_literal_cstr(name), name);
  Advice advice{.kind = "create",
                .view = name,
                .sql = sql,
                .rows = static_cast<int64>(std::min(trial.size.rows, 1e18)),
                .bytes = static_cast<int64>(std::min(trial.size.bytes, 1e18)),
                .saving = proposal.weight() > 0 ? proposal.benefit(trial) / proposal.weight() : 0,
                .write_cost = cost,
                .reason = remarks_on(proposal, cost)};
  for (const advise::Member& member : proposal.members)
    add_query(advice.queries, *member.statement);
  return advice;
}

Advice advice_to_disable(const LiveView& view) {
  return {.kind = "unused",
          .view = view.name,
          .write_cost = WriteCost{.writes = writes_to(*view.definition),
                                  .maintenance = view.options.maintenance},
          .reason =
              "it is maintained, and no query on this server has read it since the server "
              "started or it was enabled; livemv.disable stops that work"};
}

}  // namespace

Vector<Advice> advise_on(const std::optional<Vector<const char*>>& queries) {
  const Vector<Statement*> statements =
      queries ? given_statements(*queries) : recorded_statements();
  Vector<Statement*> open;
  Map<Oid, Vector<const char*>> answered;
  for (Statement* statement : statements) {
    if (statement->query == nullptr) continue;
    const Vector<Oid> views = views_answering(*statement);
    for (const Oid view : views) add_query(answered[view], *statement);
    if (views.empty()) open.push_back(statement);
  }

  Vector<Advice> result;
  Vector<const char*> names;
  for (const Proposal& proposal : propose(open)) {
    names.push_back(name_for(proposal.best().sketch, names));
    result.push_back(advice_to_create(proposal, names.back()));
  }
  for (const auto& [relid, texts] : answered) {
    const LiveView* view = find_live_view(relid);
    result.push_back({.kind = "answered",
                      .view = view != nullptr ? view->name : nullptr,
                      .queries = texts,
                      .reason = "this live view answers them already"});
  }
  Set<const char*> listed;
  for (const Advice& advice : result) listed.insert(advice.queries.begin(), advice.queries.end());
  for (const Statement* statement : statements) {
    if (statement->problem == nullptr || !listed.insert(statement->text).second) continue;
    result.push_back(
        {.kind = "no help", .queries = {statement->text}, .reason = statement->problem});
  }
  for (const LiveView* view : unused_views()) {
    if (!answered.contains(view->relid)) result.push_back(advice_to_disable(*view));
  }
  return result;
}

}  // namespace livemv
