// UNION ALL is linear, and UNION groups it. INTERSECT and EXCEPT count each side's copies:
//
//   SELECT x FROM a EXCEPT ALL SELECT x FROM b
//
//   SELECT x, generate_series(1, l - r) FROM (
//     SELECT x, count(*) FILTER (WHERE is_left) AS l, count(*) FILTER (WHERE NOT is_left) AS r
//     FROM (SELECT x, true AS is_left FROM a UNION ALL SELECT x, false FROM b) GROUP BY x)
#include "analysis/aggregate/calls.hpp"
#include "analysis/definition/pool.hpp"
#include "maintain/compile/compiler.hpp"

namespace livemv {
namespace {

FuncExpr* call(Oid function, const void* left, const void* right) {
  return call_function(function, list_of(left, right));
}

// The parser leaves an arm's outputs in their own types, for the planner to convert.
void convert_output(TargetEntry* output, const SetOperationStmt* operation) {
  const int i = output->resno - 1;
  const Oid type = list_nth_oid(operation->colTypes, i);
  Node* expr = coerce_to_common_type(nullptr, as_node(output->expr), type, "UNION");
  output->expr = as_expr(applyRelabelType(expr, type, list_nth_int(operation->colTypmods, i),
                                          list_nth_oid(operation->colCollations, i),
                                          COERCE_IMPLICIT_CAST, -1, false));
}

}  // namespace

void convert_outputs(Query* arm, const SetOperationStmt* operation) {
  for (TargetEntry* output : each<TargetEntry>(arm->targetList)) convert_output(output, operation);
}

Expr* is_positive(const Expr* count) { return as_expr(call(F_INT8GT, count, int8_constant(0))); }

Query* Compiler::lower_set_operation(Query* query) {
  return lower_arm(query, query->setOperations, cast<SetOperationStmt>(query->setOperations));
}

void Compiler::collect_branches(const Query* query, Node* node, const SetOperationStmt* parent,
                                Vector<Query*>& branches) {
  check_stack_depth();
  const auto* operation = as<SetOperationStmt>(node);
  if (operation == nullptr || operation->op != SETOP_UNION || !operation->all) {
    branches.push_back(lower_arm(query, node, parent));
    return;
  }
  const size_t first = branches.size();
  collect_branches(query, operation->larg, operation, branches);
  collect_branches(query, operation->rarg, operation, branches);
  for (size_t i = first; i < branches.size(); ++i) convert_outputs(branches[i], parent);
}

// A union's member shares no stage with the rest of the definition. So the rest is compiled the
// same way with or without the member.
Query* Compiler::lower_member(Query* branch, uint64 key) {
  const uint64 outer = std::exchange(member_, hash_combine64(member_, key));
  auto compiled_outside = std::exchange(compiled_, {});
  Query* linear = lower(branch);
  compiled_ = std::move(compiled_outside);
  member_ = outer;
  return linear;
}

// A linear query for a node of the set operation's tree, in the column types of `parent`.
Query* Compiler::lower_arm(const Query* query, Node* node, const SetOperationStmt* parent) {
  check_stack_depth();
  const int width = list_length(parent->colTypes);
  const auto* operation = as<SetOperationStmt>(node);
  Query* arm = nullptr;
  if (operation == nullptr) {
    arm = rte_at(query, cast<RangeTblRef>(node)->rtindex)->subquery;
    // A literal under COLLATE is still of no type, and can get one only while it is a literal.
    for (TargetEntry* output : each<TargetEntry>(outputs_of(arm))) {
      if (exprType(as_node(output->expr)) == UNKNOWNOID) convert_output(output, parent);
    }
    const std::optional<uint64> member = take_member_key(arm);
    arm = member ? lower_member(arm, *member) : lower(arm);
  } else if (operation->op != SETOP_UNION) {
    arm = lower_counted(query, operation);
  } else {
    Vector<Query*> branches;
    collect_branches(query, operation->larg, operation, branches);
    collect_branches(query, operation->rarg, operation, branches);
    arm = select_from(add_linear(branches), width);
    if (!operation->all) {
      // With no columns, a constant key tells no rows from one.
      if (width == 0) add_output(arm, makeBoolConst(true, false));
      group_by_outputs(arm, list_length(arm->targetList));
      arm = select_from(group_stage(arm), width);
    }
  }
  convert_outputs(arm, parent);
  return arm;
}

Query* Compiler::lower_counted(const Query* query, const SetOperationStmt* operation) {
  const auto width = static_cast<AttrNumber>(list_length(operation->colTypes));
  Vector<Query*> sides;
  for (Node* side : {operation->larg, operation->rarg}) {
    sides.push_back(lower_arm(query, side, operation));
    add_output(sides.back(), makeBoolConst(side == operation->larg, false));
  }

  Query* grouped = select_from(add_linear(sides), width);
  group_by_outputs(grouped, width);
  Expr* is_left = as_expr(column_of(grouped, 1, width + 1));
  add_output(grouped, count_rows(is_left));
  add_output(grouped, count_rows(make_notclause(is_left)));

  Query* counted = select_from(group_stage(grouped, true), width);
  const Var* left = column_of(counted, 1, width + 1);
  const Var* right = column_of(counted, 1, width + 2);
  const void* copies = call(F_INT8SMALLER, left, right);
  if (operation->op == SETOP_EXCEPT) {
    const void* taken = operation->all ? as_expr(right) : as_expr(call(F_INT8MUL, left, right));
    copies = call(F_INT8MI, left, taken);
  }
  add_condition(counted, is_positive(as_expr(copies)));
  if (!operation->all) return counted;

  FuncExpr* series = call(F_GENERATE_SERIES_INT8_INT8, int8_constant(1), copies);
  series->funcretset = true;
  add_output(counted, series);
  return select_from(add_linear({counted}), width);
}

}  // namespace livemv
