#include "rewrite/plan/explain_rewrite.hpp"

#include "analysis/definition/other_extensions.hpp"
#include "catalog/candidates.hpp"
#include "exec/run_query.hpp"
#include "pg/query.hpp"
#include "pg/rights.hpp"
#include "pg/scoped.hpp"
#include "rewrite/gate/conditions.hpp"
#include "rewrite/gate/gate.hpp"
#include "rewrite/plan/planning.hpp"
#include "rewrite/plan/statement.hpp"

namespace livemv {
namespace {

[[noreturn]] void refuse(const char* detail) {
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("explain_rewrite needs exactly one query"), errdetail_internal("%s", detail));
}

Query* analyze(const char* text, int* cursor_options) {
  Query* query = nullptr;
  with_positions_in(text, [&] {
    const List* statements = raw_parser(text, RAW_PARSE_DEFAULT);
    if (list_length(statements) != 1) {
      refuse(psprintf("The text holds %d statements.", list_length(statements)));
    }
    Oid* types = nullptr;
    int count = 0;
    query = parse_analyze_varparams(nth<RawStmt>(statements, 0), text, &types, &count, nullptr);
  });

  if (query->commandType == CMD_UTILITY) {
    if (IsA(query->utilityStmt, DeclareCursorStmt)) {
      *cursor_options = reinterpret_cast<DeclareCursorStmt*>(query->utilityStmt)->options;
    }
    query = UtilityContainsQuery(query->utilityStmt);
    if (query == nullptr) refuse("The statement has no plan.");
  }
  const List* rewritten = QueryRewrite(query);
  if (list_length(rewritten) != 1 || nth<Query>(rewritten, 0)->commandType == CMD_UTILITY) {
    refuse("Rules turn the statement into something else.");
  }
  return nth<Query>(rewritten, 0);
}

// Why the matcher has said nothing of a view.
const char* why_unseen(const LiveView& view, const Query* query, Oid table) {
  if (const char* reason = why_not_matching()) return reason;
  if (names_citus_table(query)) return "Citus plans the statement";
  if (!view.options.rewrite) return "the view's rewrite option is false";
  CandidateSet& set = candidate_set();
  if (!set.is_complete_for(table)) complete_for(set, table);
  if (set.find(view.relid) == nullptr) return "the view is not a candidate";
  if (const char* reason = why_never_used(view)) return reason;
  const char* name = quote_identifier(get_rel_name(table));
  if (query->resultRelation > 0 && rte_at(query, query->resultRelation)->relid == table) {
    return psprintf("the statement writes or locks table %s", name);
  }
  return psprintf(
      "the query and the view reach table %s by different names, such as its own and its parent's",
      name);
}

Map<Oid, ViewVerdict> views_on(const Query* query, const List* tables) {
  Map<Oid, ViewVerdict> explanations;
  for (const Oid table : each<Oid>(tables)) {
    for (const Oid relid : live_views_reading(table)) {
      if (const LiveView* view = find_live_view(relid)) {
        explanations[relid] = {relid, false, why_unseen(*view, query, table)};
      }
    }
  }
  return explanations;
}

void add_gate_outcome(Map<Oid, ViewVerdict>& explanations, PlannedStmt* plan, const char* text) {
  QueryDesc* query = describe_execution(plan, text, None_Receiver);
  if (GateDecision* decision = pass_gate(query, EXEC_FLAG_EXPLAIN_ONLY)) {
    for (const Read& read : decision->passed_over) {
      explanations[read.view] = {read.view, false, read.reason};
    }
    for (const Read& read : decision->reads) {
      if (!read.substituted) continue;
      const char* route = read.route == Route::stored ? "stored" : "compensated";
      explanations[read.view] = {read.view, true, psprintf("%s (%s)", route, read.reason)};
    }
    release(decision);
  }
  FreeQueryDesc(query);
}

}  // namespace

Vector<ViewVerdict> explain_rewrite(const char* text) {
  int cursor_options = CURSOR_OPT_PARALLEL_OK;
  Query* query = analyze(text, &cursor_options);
  List* tables = NIL;
  for_each_entry(query, [&](const RangeTblEntry* entry) {
    if (entry->rtekind == RTE_RELATION) tables = list_append_unique_oid(tables, entry->relid);
  });
  Vector<Verdict> verdicts;
  PlannedStmt* plan = plan_statement(query, {text, cursor_options, nullptr, &verdicts});
  check_plan_rights(plan);

  // A view's reason comes from the last step that saw it: the catalog, the matcher or the gate.
  Map<Oid, ViewVerdict> explanations =
      views_on(query, list_concat_unique_oid(tables, relations_of(plan)));
  for (const Verdict& verdict : verdicts) {
    const char* reason =
        verdict.matched ? "it matches, but another view is cheaper" : verdict.reason;
    explanations[verdict.view] = {verdict.view, false, reason};
  }
  add_gate_outcome(explanations, plan, text);

  Vector<ViewVerdict> result;
  for (const auto& [view, explanation] : explanations) result.push_back(explanation);
  return result;
}

}  // namespace livemv
