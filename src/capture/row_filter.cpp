#include "capture/row_filter.hpp"

#include "analysis/form/expression.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

// Another collation may be missing from the system, and a container's elements may have no order.
bool is_harmless(const std::optional<Comparison>& comparison, Oid operation) {
  if (!comparison) return false;
  const Oid function = get_opcode(operation);
  const Oid type = getBaseType(exprType(comparison->left));
  return function < FirstUnpinnedObjectId && func_volatile(function) == PROVOLATILE_IMMUTABLE &&
         (get_func_leakproof(function) || type == NUMERICOID || function == F_ENUM_EQ ||
          function == F_ENUM_NE) &&
         (!type_is_collatable(type) || comparison->collation == DEFAULT_COLLATION_OID ||
          comparison->collation == C_COLLATION_OID);
}

// Stricter than may_raise(): it must not run a user's code or read a setting either.
bool is_harmless(Node* node) {
  switch (nodeTag(node)) {
    case T_ArrayCoerceExpr:
    case T_BooleanTest:
    case T_BoolExpr:
    case T_CaseTestExpr:
    case T_Const:
    case T_List:
    case T_RelabelType:
      return true;
    case T_Var:
      return cast<Var>(node)->varattno > 0;
    case T_NullTest:
      return !cast<NullTest>(node)->argisrow;
    case T_ArrayExpr:
      return !cast<ArrayExpr>(node)->multidims;
    case T_FuncExpr:
      return widens_integer(cast<FuncExpr>(node)->funcid);
    case T_OpExpr:
      return is_harmless(as_comparison(node), cast<OpExpr>(node)->opno);
    case T_ScalarArrayOpExpr:
      return is_harmless(as_array_comparison(node), cast<ScalarArrayOpExpr>(node)->opno);
    default:
      return false;
  }
}

List* harmless_conjuncts(Node* condition) {
  check_stack_depth();
  if (condition == nullptr) return NIL;
  if (!is_andclause(condition)) {
    const auto is_risky = [](Node* node, int /*depth*/) { return !is_harmless(node); };
    return any_node(condition, is_risky) ? NIL : list_of(condition);
  }
  List* found = NIL;
  for (Node* part : each<Node>(cast<BoolExpr>(condition)->args)) {
    found = list_concat(found, harmless_conjuncts(part));
  }
  return found;
}

// The WHERE of the one level that reads a table, if no other level reads anything but that one.
Node* condition_on_sole_table(const Query* query) {
  if (has_sublink(query)) return nullptr;
  while (list_length(query->rtable) == 1 && query->cteList == NIL) {
    const RangeTblEntry* entry = rte_at(query, 1);
    if (entry->rtekind == RTE_RELATION) return query->jointree->quals;
    if (entry->rtekind != RTE_SUBQUERY) break;
    query = entry->subquery;
  }
  return nullptr;
}

}  // namespace

RowFilter* RowFilter::compile(const Definition& definition, TupleDesc columns) {
  if (definition.pooled || definition.sources.size() != 1) return nullptr;
  const List* conjuncts = harmless_conjuncts(condition_on_sole_table(definition.query));
  if (conjuncts == NIL) return nullptr;

  const Vector<AttrNumber>& read = definition.sources.front().columns;
  Node* renumbered = replace_nodes(conjuncts, [&](Node* node, int /*depth*/) -> Node* {
    Var* var = as<Var>(node);
    if (var == nullptr) return nullptr;
    const auto position = std::ranges::find(read, var->varattno) - read.begin();
    var->varattno = static_cast<AttrNumber>(position + 1);
    return node;
  });
  // The writer may lack the right to call even these built-ins.
  ExprState* condition = nullptr;
  with_identity(BOOTSTRAP_SUPERUSERID, security_context(), [&] {
    condition = ExecInitQual(as<List>(expression_planner(as_expr(renumbered))), nullptr);
  });
  return create<RowFilter>(condition, MakeSingleTupleTableSlot(columns, &TTSOpsVirtual));
}

bool RowFilter::passes(Row row) const {
  store_row(row_, row);
  ExprContext context{};
  context.type = T_ExprContext;
  context.ecxt_scantuple = row_;
  context.ecxt_per_tuple_memory = CurrentMemoryContext;
  return ExecQual(condition_, &context);
}

}  // namespace livemv
