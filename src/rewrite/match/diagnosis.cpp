// Words the reasons that explain_rewrite shows.
#include "pg/query.hpp"
#include "pg/sql_json.hpp"
#include "rewrite/match/pairing.hpp"

namespace livemv::match {
namespace {

const char* name_of(const RangeTblEntry* entry) {
  if (entry->rtekind == RTE_RELATION)
    return psprintf("table %s", quote_identifier(get_rel_name(entry->relid)));
  return psprintf("FROM item %s", quote_identifier(entry->eref->aliasname));
}

// The server's deparser locks the tables that it names, and needs a plan for subqueries and
// windows. So it is shown only names.
const char* deparse(const void* expr, const Scope& scope) {
  List* entries = NIL;
  for (const RangeTblEntry* entry : each<RangeTblEntry>(scope.rtable)) {
    RangeTblEntry* names = makeNode(RangeTblEntry);
    names->rtekind = RTE_VALUES;
    names->eref = copy(entry->eref);
    entries = lappend(entries, names);
  }
  Node* printable = replace_nodes(expr, [](Node* node, int) -> Node* {
    const Var* var = as<Var>(node);
    const Param* parameter = as<Param>(node);
    const char* word = nullptr;
    if (IsA(node, SubLink)) word = "(subquery)";
    const Node* inside = sql_json_aggregate(node);
    if (const auto* call = as<WindowFunc>(inside != nullptr ? inside : node))
      word = psprintf("%s() OVER", get_func_name(call->winfnoid));
    if (var != nullptr && var->varlevelsup > 0) word = "(outer column)";
    if (var != nullptr && var->varlevelsup == 0 && var->varattno <= 0) {
      word = var->varattno == 0 ? "(whole row)"
                                : NameStr(SystemAttributeDefinition(var->varattno)->attname);
    }
    if (parameter != nullptr && parameter->paramkind != PARAM_EXTERN) word = "(parameter)";
    if (IsA(node, FieldSelect)) word = "(field)";
    if (word == nullptr) return nullptr;
    return as_node(makeConst(UNKNOWNOID, -1, InvalidOid, -2, CStringGetDatum(word), false, false));
  });
  PlannedStmt* statement = makeNode(PlannedStmt);
  statement->rtable = entries;
  List* aliases = NIL;
  for (const RangeTblEntry* entry : each<RangeTblEntry>(entries))
    aliases = lappend(aliases, entry->eref->aliasname);
  const bool qualify = bms_membership(tables_of(expr)) == BMS_MULTIPLE;
  return deparse_expression(printable, deparse_context_for_plan_tree(statement, aliases), qualify,
                            false);
}

}  // namespace

bool Diagnosis::reject(MatchStep at, const char* format, const void* subject, const Scope* scope,
                       Cause why) {
  if (!wanted || (reason != nullptr && at <= step)) return false;
  step = at;
  cause = why;
  reason = format;
  if (subject != nullptr) {
    const auto* entry = as<RangeTblEntry>(subject);
    reason = psprintf(format, entry != nullptr ? name_of(entry) : deparse(subject, *scope));
  }
  return false;
}

}  // namespace livemv::match
