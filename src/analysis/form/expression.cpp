#include "analysis/form/expression.hpp"

#include "analysis/proof/keys.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"
#include "pg/sql_json.hpp"
#include "pg/steps.hpp"

namespace livemv {
namespace {

std::optional<Comparison> compare_with(Oid op, const List* arguments, Oid collation) {
  if (list_length(arguments) != 2) return std::nullopt;
  take_steps(2);
  Node* left = nth<Node>(arguments, 0);
  Oid type = InvalidOid;
  Oid right_type = InvalidOid;
  op_input_types(op, &type, &right_type);
  const Oid family = default_family(IsPolymorphicType(type) ? exprType(left) : type);
  if (!OidIsValid(family)) return std::nullopt;
  int strategy = get_op_opfamily_strategy(op, family);
  if (strategy == 0) {
    if (get_op_opfamily_strategy(get_negator(op), family) != BTEqualStrategyNumber) return {};
    strategy = not_equal_strategy;
  }
  return Comparison{left, nth<Node>(arguments, 1), strategy, family, collation};
}

Node* as_operand(const void* expr, Oid type) {
  if (IsPolymorphicType(type) || type == RECORDOID || exprType(as_node(expr)) == type) {
    return as_node(expr);
  }
  return as_node(
      makeRelabelType(as_expr(expr), type, -1, exprCollation(as_node(expr)), COERCE_IMPLICIT_CAST));
}

Node* relabel(Node* value, Oid type, int32 typmod, Oid collation) {
  return applyRelabelType(value, type, typmod, collation, COERCE_IMPLICIT_CAST, -1, false);
}

}  // namespace

void for_each_var(const void* tree, FunctionRef<void(Var*)> visit, int up) {
  any_node(tree, [&](Node* node, int depth) {
    if (IsA(node, Var) && level_of(node) == depth + up) visit(cast<Var>(node));
    if (auto* entry = as<RangeTblEntry>(node))
      for_each_var(entry->joinaliasvars, visit, depth + up);
    return false;
  });
}

Relids tables_of(const void* tree, int up) {
  Relids tables = nullptr;
  for_each_var(
      tree, [&](Var* var) { tables = bms_add_member(tables, var->varno); }, up);
  return tables;
}

Query* holding(const RangeTblEntry* entry) {
  Query* query = make_select();
  query->rtable = list_of(entry);
  return query;
}

Relids tables_of_entry(const RangeTblEntry* entry) {
  return entry->lateral ? tables_of(holding(entry)) : nullptr;
}

Relids tables_required_by(const List* conditions) {
  return find_nonnullable_rels(as_node(conditions));
}

bool rejects_null(const List* conditions, const Var* column, int up) {
  const Node* marked = replace_nodes(conditions, [&](Node* node, int /*depth*/) -> Node* {
    Var* var = as<Var>(node);
    if (var == nullptr) return IsA(node, SubLink) ? node : nullptr;
    const bool is_it =
        level_of(node) == up && var->varno == column->varno && var->varattno == column->varattno;
    return as_node(makeVar(is_it ? 1 : 2, 1, var->vartype, var->vartypmod, var->varcollid, 0));
  });
  return bms_is_member(1, tables_required_by(as<List>(marked)));
}

bool is_null_without(const void* expr, Relids tables) {
  return bms_overlap(find_nonnullable_rels(make_null_test(expr, IS_NOT_NULL)), tables);
}

Node* renumber(const void* tree, std::span<const int> numbers) {
  Node* result = copy(as_node(tree));
  any_node(result, [&](Node* node, int depth) {
    if (Var* var = as<Var>(node); var != nullptr && static_cast<int>(var->varlevelsup) == depth) {
      var->varno = numbers[var->varno];
      clear_marks(var);
    } else if (RangeTblRef* table = as<RangeTblRef>(node); table != nullptr && depth == 0) {
      table->rtindex = numbers[table->rtindex];
    } else if (JoinExpr* join = as<JoinExpr>(node); join != nullptr && depth == 0) {
      join->rtindex = numbers[join->rtindex];
    }
    return false;
  });
  return result;
}

bool is_value(const void* node) {
  switch (nodeTag(node)) {
    case T_List:
    case T_TargetEntry:
    case T_CaseWhen:
    case T_NamedArgExpr:
    case T_SortGroupClause:
    case T_RangeTblFunction:
    case T_TableFunc:
    case T_TableSampleClause:
    case T_Query:
      return false;
    default:
      return !is_sql_json_clause(as_node(node));
  }
}

bool is_whole_record(const void* node) {
  const Var* var = as<Var>(node);
  return var != nullptr && var->varattno == 0 && var->vartype == RECORDOID;
}

bool has_sublink(const void* tree) {
  return any_node(tree, [](Node* node, int) { return IsA(node, SubLink); });
}

bool has_aggregate(const void* tree) { return contain_aggs_of_level(as_node(tree), 0); }

bool has_window_call(const void* tree) { return contain_windowfuncs(as_node(tree)); }

bool is_set_returning_call(const void* node) {
  return (IsA(node, FuncExpr) && cast<FuncExpr>(node)->funcretset) ||
         (IsA(node, OpExpr) && cast<OpExpr>(node)->opretset);
}

int level_of(const Node* node) {
  if (const auto* var = as<Var>(node)) return static_cast<int>(var->varlevelsup);
  if (const auto* call = as<Aggref>(node)) return static_cast<int>(call->agglevelsup);
  return IsA(node, GroupingFunc) ? static_cast<int>(cast<GroupingFunc>(node)->agglevelsup) : -1;
}

bool has_outer_reference(const void* tree) {
  return any_node(tree, [](Node* node, int depth) { return level_of(node) > depth; });
}

bool has_outer_aggregate(const void* tree) {
  return any_node(tree,
                  [](Node* node, int depth) { return !IsA(node, Var) && level_of(node) > depth; });
}

List* operands_of(const Node* node) {
  if (const auto* call = as<FuncExpr>(node)) return call->args;
  return as<OpExpr>(node) != nullptr ? cast<OpExpr>(node)->args : NIL;
}

Node* test_over(const Node* test, const List* outputs) {
  return replace_nodes(test, [&](Node* node, int) -> Node* {
    const Param* output = as<Param>(node);
    if (output == nullptr || output->paramkind != PARAM_SUBLINK) return nullptr;
    return as_node(copy(nth<TargetEntry>(outputs, output->paramid - 1)->expr));
  });
}

bool is_true(const void* expr) {
  const Const* constant = as<Const>(expr);
  return constant != nullptr && constant->consttype == BOOLOID && !constant->constisnull &&
         DatumGetBool(constant->constvalue);
}

int64 count_nodes(const void* tree) {
  int64 count = 0;
  any_node(tree, [&](Node*, int) { return ++count, false; });
  return count;
}

Node* unlabelled(const void* expr) {
  for (;;) {
    if (const RelabelType* label = as<RelabelType>(expr)) {
      expr = label->arg;
    } else if (const CollateExpr* collate = as<CollateExpr>(expr)) {
      expr = collate->arg;
    } else {
      return as_node(expr);
    }
  }
}

Node* convert(const void* value, Oid type) {
  Node* result = coerce_to_target_type(nullptr, as_node(value), exprType(as_node(value)), type, -1,
                                       COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
  if (result == nullptr) elog(ERROR, "cannot convert a value to type %u", type);
  return result;
}

Node* conform(const void* value, const void* model) {
  Node* result = as_node(value);
  const Oid type = exprType(as_node(model));
  if (exprType(result) != type) {
    const Oid from = getBaseType(exprType(result));
    const Oid to = getBaseType(type);
    if (from != to && is_integer(from) && is_integer(to)) result = fold_call(convert(result, to));
  }
  return relabel(result, type, exprTypmod(as_node(model)), exprCollation(as_node(model)));
}

bool same_type(const void* expr, const void* other) {
  const Node* a = as_node(expr);
  const Node* b = as_node(other);
  return exprType(a) == exprType(b) && exprTypmod(a) == exprTypmod(b) &&
         exprCollation(a) == exprCollation(b);
}

bool is_integer(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; }

bool widens_integer(Oid function) {
  switch (function) {
    case F_INT4_INT2:
    case F_INT8_INT2:
    case F_INT8_INT4:
    case F_NUMERIC_INT2:
    case F_NUMERIC_INT4:
    case F_NUMERIC_INT8:
      return true;
    default:
      return false;
  }
}

Node* without_widening(const void* expr) {
  const FuncExpr* call = as<FuncExpr>(expr);
  return call != nullptr && widens_integer(call->funcid) ? nth<Node>(call->args, 0) : as_node(expr);
}

std::optional<int64> integer_value(const void* expr) {
  const Const* constant = as<Const>(expr);
  if (constant == nullptr || constant->constisnull) return std::nullopt;
  if (constant->consttype == INT2OID) return DatumGetInt16(constant->constvalue);
  if (constant->consttype == INT4OID) return DatumGetInt32(constant->constvalue);
  if (constant->consttype == INT8OID) return DatumGetInt64(constant->constvalue);
  return std::nullopt;
}

const char* text_of(const Const* constant) { return TextDatumGetCString(constant->constvalue); }

bool same_equality(Oid collation, Oid other) {
  const auto bytewise = [](Oid id) { return !OidIsValid(id) || get_collation_isdeterministic(id); };
  return collation == other || (bytewise(collation) && bytewise(other));
}

bool compares_like(const Node* expr, const Node* other) {
  return default_family(exprType(expr)) == default_family(exprType(other)) &&
         same_equality(exprCollation(expr), exprCollation(other));
}

bool has_one_spelling(const void* expr) {
  Node* node = as_node(expr);
  return equal_is_identical(exprType(node), exprTypmod(node), exprCollation(node));
}

Oid default_family(Oid type) {
  return lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
}

std::optional<Comparison> as_comparison(const void* expr) {
  const OpExpr* call = as<OpExpr>(expr);
  return call != nullptr ? compare_with(call->opno, call->args, call->inputcollid) : std::nullopt;
}

std::optional<Comparison> as_array_comparison(const void* expr) {
  const auto* call = as<ScalarArrayOpExpr>(expr);
  return call != nullptr ? compare_with(call->opno, call->args, call->inputcollid) : std::nullopt;
}

Node* make_comparison(const void* left, int strategy, const void* right) {
  const TypeCacheEntry* type = lookup_type_cache(exprType(as_node(left)), TYPECACHE_BTREE_OPFAMILY);
  const Oid right_type =
      lookup_type_cache(exprType(as_node(right)), TYPECACHE_BTREE_OPFAMILY)->btree_opintype;
  const bool negated = strategy == not_equal_strategy;
  Oid op = get_opfamily_member(type->btree_opf, type->btree_opintype, right_type,
                               static_cast<int16>(negated ? BTEqualStrategyNumber : strategy));
  if (negated) op = get_negator(op);
  if (!OidIsValid(op)) return nullptr;
  auto* call = cast<OpExpr>(make_opclause(
      op, BOOLOID, false, as_expr(as_operand(left, type->btree_opintype)),
      as_expr(as_operand(right, right_type)), InvalidOid, exprCollation(as_node(left))));
  set_opfuncid(call);
  return as_node(call);
}

Node* bottom_up(const void* tree, bool enter_subqueries, FunctionRef<Node*(Node*)> change) {
  if (tree == nullptr) return nullptr;
  const auto visit = [&](Node* child) { return bottom_up(child, enter_subqueries, change); };
  if (Query* query = as<Query>(tree)) {
    check_stack_depth();
    return enter_subqueries ? as_node(mutate_query(query, visit)) : as_node(query);
  }
  return change(mutate_children(tree, visit));
}

}  // namespace livemv
