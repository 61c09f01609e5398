#include "rewrite/gate/reader_conditions.hpp"

#include "analysis/form/barrier.hpp"
#include "analysis/form/safety.hpp"
#include "pg/catalogs.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"

namespace livemv {
namespace {

Var* column_in(const Node* operand) {
  const auto* relabelled = as<RelabelType>(operand);
  return as<Var>(relabelled != nullptr ? as_node(relabelled->arg) : operand);
}

bool is_fixed_built_in(Oid function) {
  return is_built_in(function) && func_volatile(function) == PROVOLATILE_IMMUTABLE;
}

bool is_fixed_value(const Node* value) {
  return !any_node(value, [](Node* node, int) {
    if (const Param* parameter = as<Param>(node)) return parameter->paramkind != PARAM_EXTERN;
    if (const auto* call = as<FuncExpr>(node)) return !is_fixed_built_in(call->funcid);
    return !IsA(node, Const) && !IsA(node, RelabelType) && !IsA(node, ArrayExpr) &&
           !IsA(node, List);
  });
}

// Returns the column that a harmless condition compares, or null for any other condition.
Var* compared_column(const Node* condition) {
  const auto* binary = as<OpExpr>(condition);
  const auto* any = as<ScalarArrayOpExpr>(condition);
  const List* operands = binary != nullptr              ? binary->args
                         : any != nullptr && any->useOr ? any->args
                                                        : NIL;
  if (list_length(operands) != 2) return nullptr;
  const int side = binary != nullptr && is_fixed_value(nth<Node>(operands, 0)) ? 1 : 0;
  Var* column = column_in(nth<Node>(operands, side));
  const Oid operation = binary != nullptr ? binary->opno : any->opno;
  const bool fits = column != nullptr && is_fixed_value(nth<Node>(operands, 1 - side)) &&
                    op_strict(operation) && never_leaks(operation, column->vartype);
  return fits ? column : nullptr;
}

}  // namespace

List* harmless_conditions(const Query* query, int rtindex) {
  List* found = NIL;
  // The condition of a MERGE drops no row.
  if (query->commandType == CMD_MERGE) return found;
  for (const Node* condition : each<Node>(conjuncts(query->jointree->quals))) {
    const Var* column = compared_column(condition);
    if (column == nullptr || column->varno != rtindex || column->varlevelsup != 0 ||
        column->varattno <= 0) {
      continue;
    }
    Node* moved = copy(condition);
    compared_column(moved)->varno = 1;
    clear_marks(compared_column(moved));
    found = lappend(found, moved);
  }
  return found;
}

List* harmless_conditions_on(const Query* statement, Oid view) {
  List* found = NIL;
  int entries = 0;
  any_node(statement, [&](Node* node, int) {
    const Query* query = as<Query>(node);
    for (int index = 1; query != nullptr && index <= list_length(query->rtable); ++index) {
      const RangeTblEntry* entry = rte_at(query, index);
      if (entry->rtekind != RTE_RELATION || entry->relid != view) continue;
      found = ++entries == 1 ? harmless_conditions(query, index) : NIL;
    }
    return false;
  });
  return found;
}

Query* narrowed(Query* rows, const Definition& definition, const List* conditions) {
  if (conditions == NIL || definition.refusal || definition.is_volatile) return rows;
  const Bitmapset* risky = risky_outputs(definition.query);
  Query* outer = select_all(subquery_entry(rows));
  for (const Node* condition : each<Node>(conditions)) {
    if (!bms_is_member(compared_column(condition)->varattno, risky))
      add_condition(outer, condition);
  }
  return outer;
}

}  // namespace livemv
