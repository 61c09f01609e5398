// Equalities with the block become keys, by which the subquery is also grouped and partitioned:
//
//   (SELECT sum(x) FROM b WHERE b.k = a.k)      SELECT sum(x), b.k FROM b GROUP BY b.k
//
// If it refers to the block in any other way, it is first joined to the distinct values that it
// refers to, and those are the keys:
//
//   (SELECT sum(x) FROM b WHERE b.k = a.k AND x > a.y)
//
//   SELECT sum(x), d.k, d.y FROM b, (SELECT DISTINCT k, y FROM a) d
//   WHERE b.k = d.k AND x > d.y GROUP BY d.k, d.y
#include "maintain/compile/correlation.hpp"

#include "analysis/form/flatten.hpp"
#include "analysis/form/safety.hpp"
#include "maintain/compile/compiler.hpp"
#include "pg/clauses.hpp"

namespace livemv {
namespace {

// The same expression, as the block would have it.
Node* lifted(const void* expr) {
  Node* result = copy(as_node(expr));
  IncrementVarSublevelsUp(result, -1, 1);
  return result;
}

bool can_be_grouped(const Node* expr) {
  return OidIsValid(default_family(exprType(expr))) &&
         get_typtype(exprType(expr)) != TYPTYPE_PSEUDO &&
         (OidIsValid(exprCollation(expr)) || !type_is_collatable(exprType(expr)));
}

// Whether a value of the other operand equals at most one of the groups of this one. Two local
// times can be one instant.
bool groups_agree(const Comparison& equality, const Node* operand) {
  const Oid left = getBaseType(exprType(equality.left));
  const Oid right = getBaseType(exprType(equality.right));
  return equality.strategy == BTEqualStrategyNumber && can_be_grouped(operand) &&
         default_family(exprType(operand)) == equality.family &&
         same_equality(equality.collation, exprCollation(operand)) &&
         (left == right || (left != TIMESTAMPTZOID && right != TIMESTAMPTZOID));
}

// IS NOT DISTINCT FROM, as the equality that it is made of.
OpExpr* null_safe_equality(const Node* condition) {
  const Node* operand = is_notclause(condition) ? as_node(get_notclausearg(condition)) : nullptr;
  if (operand == nullptr || !IsA(operand, DistinctExpr)) return nullptr;
  auto* equality = reinterpret_cast<OpExpr*>(copy(operand));
  equality->xpr.type = T_OpExpr;
  return equality;
}

// Whether the result could tell two equal values of the block apart, such as 1.0 and 1.00.
bool shows_spelling(const Node* node, int depth, bool is_compared) {
  check_stack_depth();
  if (IsA(node, Var)) return level_of(node) > depth && !is_compared && !has_one_spelling(node);
  const auto below = [&](bool compares) {
    return [=](Node* child) {
      return shows_spelling(child, depth + (IsA(child, Query) ? 1 : 0), compares);
    };
  };
  if (const Query* query = as<Query>(node))
    return walk_query(query, below(false), QTW_IGNORE_JOINALIASES);
  bool compares = IsA(node, NullTest);
  if (const std::optional<Comparison> test = as_comparison(node)) {
    compares =
        !OidIsValid(test->collation) || (test->collation == exprCollation(unlabelled(test->left)) &&
                                         test->collation == exprCollation(unlabelled(test->right)));
  } else if (const OpExpr* call = as<OpExpr>(node)) {
    const Oid function = get_opcode(call->opno);
    compares = is_compared && (function == F_NUMERIC_ADD || function == F_NUMERIC_SUB ||
                               function == F_NUMERIC_MUL);
  }
  return walk_children(node, below(compares));
}

// The executor evaluates the offset of a frame before it has any row.
bool has_correlated_frame(const Query* query) {
  for (const Query* level : nodes_in<Query>(query)) {
    for (const WindowClause* window : each<WindowClause>(level->windowClause)) {
      if (has_outer_reference(list_of(window->startOffset, window->endOffset))) return true;
    }
  }
  return false;
}

bool has_storable_outputs(const Query* query) {
  for (const Expr* output : each<Expr>(get_tlist_exprs(query->targetList, true))) {
    if (get_typtype(exprType(as_node(output))) == TYPTYPE_PSEUDO) return false;
  }
  return true;
}

// Whether the items before this one can be joined without the rest, and without a condition that
// may raise an error.
bool joins_safely(const JoinChain& block, size_t position) {
  for (const Node* condition : each<Node>(block.where)) {
    if (may_raise(condition) && !has_sublink(condition) &&
        bms_num_members(tables_of(condition)) > 1)
      return false;
  }
  return position == block.items.size();
}

// The distinct values of some columns among the block's rows, and perhaps more.
Query* distinct_values(const JoinChain& block, size_t position, const List* columns) {
  JoinChain rows(rows_of(block.query));
  rows.items.assign(block.items.begin(), block.items.nth(position));
  // An inner join may leave few of a table's rows.
  const bool keeps_joins = std::ranges::count(rows.items, false, &JoinChain::Item::is_left) > 1 &&
                           joins_safely(block, position);
  for (size_t i = 0; !keeps_joins && i < position; ++i) {
    const JoinChain::Item& item = block.items[i];
    if (!item.is_left && block.needs(item) == nullptr &&
        bms_is_subset(tables_of(columns), tables_in(item.tree)))
      rows.items = {item};
  }
  rows.where = NIL;
  for (Node* condition : each<Node>(block.where)) {
    if (!may_raise(condition) &&
        bms_is_subset(tables_of(condition), rows.tables_before(rows.items.size())))
      rows.where = lappend(rows.where, condition);
  }
  for (const Var* column : each<Var>(columns)) add_output(rows.query, column);
  // An output that is no key keeps the groups' counts out of the stage's delta.
  add_output(rows.query, makeBoolConst(true, false));
  rows.store();
  group_by_outputs(rows.query, list_length(columns));
  return rows.query;
}

}  // namespace

List* Uncorrelated::outputs() const { return get_tlist_exprs(rows->targetList, false); }

// Returns false if the condition must stay in the subquery.
bool Uncorrelated::sort_condition(Node* condition) {
  if (!has_outer_reference(condition)) return false;
  if (tables_of(condition) == nullptr) return gates_ = lappend(gates_, lifted(condition)), true;
  OpExpr* null_safe = null_safe_equality(condition);
  const Node* plain = null_safe != nullptr ? as_node(null_safe) : condition;
  const std::optional<Comparison> equality = as_comparison(plain);
  if (!equality || has_sublink(plain)) return false;
  for (const int side : {0, 1}) {
    Node* inner = side == 0 ? equality->left : equality->right;
    const Node* outer = side == 0 ? equality->right : equality->left;
    if (has_outer_reference(inner) || tables_of(outer) != nullptr ||
        !groups_agree(*equality, inner))
      continue;
    keys_.push_back({inner, cast<OpExpr>(lifted(plain)), side, null_safe != nullptr});
    return true;
  }
  return false;
}

bool Uncorrelated::join_values(const JoinChain& block, size_t position) {
  List* columns = NIL;
  for_each_var(
      rows,
      [&](Var* var) {
        Var* own = copy(var);
        own->varlevelsup = 0;
        columns = list_append_unique(columns, own);
      },
      1);
  if (shows_spelling(as_node(rows), 0, false)) return false;
  const int values = list_length(rows->rtable) + 1;
  const List* conditions = conjuncts(rows->jointree->quals);
  for (const Var* column : each<Var>(columns)) {
    Node* key = as_node(makeVar(values, static_cast<AttrNumber>(keys_.size() + 1), column->vartype,
                                column->vartypmod, column->varcollid, 0));
    Node* equality =
        can_be_grouped(key) ? make_comparison(column, BTEqualStrategyNumber, key) : nullptr;
    if (equality == nullptr) return false;
    keys_.push_back({nth<Node>(cast<OpExpr>(equality)->args, 1), cast<OpExpr>(equality), 1,
                     !rejects_null(conditions, column, 1)});
  }
  // No index, and no hash join, serves IS NOT DISTINCT FROM.
  if (std::ranges::all_of(keys_, &Key::matches_null)) return false;

  for_each_var(
      rows,
      [&](Var* var) {
        Var own = *var;
        own.varlevelsup = 0;
        AttrNumber attno = 1;
        while (!equal(list_nth(columns, attno - 1), &own)) ++attno;
        *var = *makeVar(values, attno, var->vartype, var->vartypmod, var->varcollid,
                        var->varlevelsup - 1);
      },
      1);
  add_from(rows, subquery_entry(distinct_values(block, position, columns)));
  return true;
}

bool Uncorrelated::add_keys() {
  const bool groups = is_grouped(rows);
  List* junk = list_copy_tail(rows->targetList, width);
  rows->targetList = list_truncate(rows->targetList, width);
  List* own_groups = std::exchange(rows->groupClause, NIL);
  for (const Key& key : keys_) add_output(rows, copy(key.inner));
  for (TargetEntry* entry : each<TargetEntry>(junk)) {
    entry->resno = static_cast<AttrNumber>(list_length(rows->targetList) + 1);
    rows->targetList = lappend(rows->targetList, entry);
  }
  const bool divides = groups || rows->distinctClause != NIL || rows->windowClause != NIL;
  for (size_t i = 0; divides && i < keys_.size(); ++i)
    add_group_key(rows, nth<TargetEntry>(rows->targetList, width + static_cast<int>(i)));
  const List* clauses = std::exchange(rows->groupClause, own_groups);
  const auto prepend = [&](List*& list) { list = list_concat(copy(clauses), list); };
  if (groups) prepend(rows->groupClause);
  if (rows->hasDistinctOn) prepend(rows->sortClause);
  if (rows->distinctClause != NIL) prepend(rows->distinctClause);
  for (WindowClause* window : each<WindowClause>(rows->windowClause))
    prepend(window->partitionClause);
  return keys_.size() <= most_key_columns;
}

std::optional<Uncorrelated> Uncorrelated::of(const Query* subquery, const JoinChain& block,
                                             size_t position, Ties ties) {
  if (subquery->setOperations != nullptr || subquery->cteList != NIL ||
      subquery->groupingSets != NIL || has_limit(subquery) || has_outer_aggregate(subquery) ||
      reason_to_keep_whole(subquery) != nullptr || has_correlated_frame(subquery) ||
      !has_storable_outputs(subquery)) {
    return std::nullopt;
  }
  Uncorrelated result;
  JoinChain chain(copy(subquery));
  Query* rows = result.rows = chain.query;
  result.width = list_length(outputs_of(rows));
  Query* from = rows_of(rows);
  from->jointree = makeFromExpr(NIL, nullptr);
  for (const JoinChain::Item& item : chain.items) {
    if (has_outer_reference(list_of(item.tree, item.on))) return std::nullopt;
  }
  if (is_correlated(from)) return std::nullopt;

  chain.store();
  const List* conditions = conjuncts(std::exchange(rows->jointree->quals, nullptr));
  for (Node* condition : each<Node>(conditions)) {
    if (!result.sort_condition(condition)) add_condition(rows, condition);
  }
  if (has_outer_reference(rows)) {
    result.keys_.clear();
    rows->jointree->quals = nullptr;
    for (Node* condition : each<Node>(conditions)) {
      if (tables_of(condition) != nullptr || !has_outer_reference(condition))
        add_condition(rows, condition);
    }
    if (ties == Ties::equalities || !result.join_values(block, position)) return std::nullopt;
  }
  if (is_correlated(rows) || !result.add_keys()) return std::nullopt;
  return result;
}

List* Uncorrelated::conditions(const List* keys) const {
  List* all = copy(gates_);
  for (size_t i = 0; i < keys_.size(); ++i) {
    OpExpr* equality = copy(keys_[i].equality);
    lfirst(list_nth_cell(equality->args, keys_[i].side)) = list_nth(keys, static_cast<int>(i));
    if (keys_[i].matches_null) equality->xpr.type = T_DistinctExpr;
    all =
        lappend(all, keys_[i].matches_null ? make_notclause(as_expr(equality)) : as_expr(equality));
  }
  return all;
}

List* Uncorrelated::conditions(const Query* block, int rtindex) const {
  List* keys = NIL;
  for (size_t i = 0; i < keys_.size(); ++i)
    keys = lappend(keys, column_of(block, rtindex, static_cast<AttrNumber>(width + i + 1)));
  return conditions(keys);
}

}  // namespace livemv
