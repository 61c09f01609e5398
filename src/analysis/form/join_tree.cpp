#include "analysis/form/join_tree.hpp"
#include "pg/query.hpp"

namespace livemv {

void for_each_join_node(const void* tree, FunctionRef<void(Node*, bool)> visit, bool nullable) {
  check_stack_depth();
  visit(as_node(tree), nullable);
  if (const auto* from = as<FromExpr>(tree)) {
    for (const Node* item : each<Node>(from->fromlist)) for_each_join_node(item, visit, nullable);
  } else if (const auto* join = as<JoinExpr>(tree)) {
    Assert(join->jointype != JOIN_RIGHT);
    for_each_join_node(join->larg, visit, nullable || join->jointype == JOIN_FULL);
    for_each_join_node(join->rarg, visit, nullable || join->jointype != JOIN_INNER);
  }
}

Relids tables_in(const void* tree) {
  Relids tables = nullptr;
  for_each_join_node(tree, [&](Node* node, bool) {
    if (const auto* item = as<RangeTblRef>(node)) tables = bms_add_member(tables, item->rtindex);
  });
  return tables;
}

List* conditions_of(const void* tree) {
  List* found = NIL;
  for_each_join_node(tree, [&](Node* node, bool) {
    if (auto* from = as<FromExpr>(node)) found = list_concat(found, conjuncts(from->quals));
    if (auto* join = as<JoinExpr>(node)) found = list_concat(found, conjuncts(join->quals));
  });
  return found;
}

List* required_conditions_of(const void* tree) {
  check_stack_depth();
  if (const auto* from = as<FromExpr>(tree)) {
    List* found = conjuncts(from->quals);
    for (Node* item : each<Node>(from->fromlist))
      found = list_concat(found, required_conditions_of(item));
    return found;
  }
  const auto* join = as<JoinExpr>(tree);
  if (join == nullptr || join->jointype == JOIN_FULL) return NIL;
  List* left = required_conditions_of(join->larg);
  if (join->jointype != JOIN_INNER) return left;
  return list_concat(list_concat(left, conjuncts(join->quals)), required_conditions_of(join->rarg));
}

void for_each_equated(const Node* condition, FunctionRef<void(const Var*, Node*)> visit) {
  const auto* comparison = as<OpExpr>(condition);
  if (comparison == nullptr || list_length(comparison->args) != 2 ||
      get_mergejoin_opfamilies(comparison->opno) == NIL) {
    return;
  }
  for (const int side : {0, 1}) {
    Node* operand = nth<Node>(comparison->args, side);
    while (const auto* relabelled = as<RelabelType>(operand)) operand = as_node(relabelled->arg);
    if (const Var* column = as<Var>(operand)) visit(column, nth<Node>(comparison->args, 1 - side));
  }
}

}  // namespace livemv
