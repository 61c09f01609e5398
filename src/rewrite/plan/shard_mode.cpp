#include "rewrite/plan/shard_mode.hpp"

#include "analysis/definition/other_extensions.hpp"
#include "analysis/form/expression.hpp"
#include "catalog/live_view.hpp"
#include "catalog/settings.hpp"
#include "pg/query.hpp"
#include "pg/scoped.hpp"
#include "rewrite/gate/conditions.hpp"

namespace livemv {
namespace {

Node* condition_for(const char* mode) {
  Const* name =
      makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1,
                CStringGetTextDatum(psprintf("livemv.rewrite_is_%s", mode)), false, false);
  return as_node(make_null_test(
      as_node(makeFuncExpr(F_CURRENT_SETTING_TEXT_BOOL, TEXTOID,
                           list_of(name, makeBoolConst(true, false)), DEFAULT_COLLATION_OID,
                           DEFAULT_COLLATION_OID, COERCE_EXPLICIT_CALL)),
      IS_NULL));
}

// Removes the conditions, and returns the mode that they name, or null.
const char* take_mode(const Query* query) {
  const char* found = nullptr;
  const auto may_be_one = [](Node* node, int) {
    return IsA(node, FuncExpr) && cast<FuncExpr>(node)->funcid == F_CURRENT_SETTING_TEXT_BOOL;
  };
  if (!any_node(query, may_be_one)) return found;
  for (const char* mode : {"force", "off"}) {
    const List* ours = list_of(condition_for(mode));
    for (FromExpr* from : nodes_in<FromExpr>(query)) {
      const List* all = conjuncts(from->quals);
      List* others = list_difference(all, ours);
      if (list_length(others) == list_length(all)) continue;
      from->quals = others != NIL ? as_node(make_ands_explicit(others)) : nullptr;
      found = mode;
    }
  }
  return found;
}

void pass_mode_on(const Query* query) {
  const bool is_off = why_not_matching() != nullptr;
  if (!is_off && settings::rewrite() == settings::Rewrite::on) return;
  for (Query* level : nodes_in<Query>(query)) {
    for (const RangeTblEntry* entry :
         each<RangeTblEntry>(level->commandType == CMD_SELECT ? level->rtable : NIL)) {
      if (entry->rtekind != RTE_RELATION || !is_citus_table(entry->relid) ||
          !OidIsValid(first_live_view_reading(entry->relid)))
        continue;
      add_condition(level, condition_for(is_off ? "off" : "force"));
      break;
    }
  }
}

}  // namespace

void with_shard_mode(Query* query, FunctionRef<void()> plan) {
  if (!is_citus_preloaded()) return plan();
  const auto pass_on_and_plan = [&] { pass_mode_on(query), plan(); };
  const char* mode = take_mode(query);
  mode != nullptr ? with_settings({{"livemv.rewrite", mode}}, pass_on_and_plan)
                  : pass_on_and_plan();
}

}  // namespace livemv
