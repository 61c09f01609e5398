// A subquery in an expression, or a LATERAL one, becomes a join to a stage that has its result for
// every key:
//
//   SELECT (SELECT count(*) FROM b WHERE b.k = a.k) FROM a WHERE EXISTS (SELECT FROM c WHERE c.k =
//   a.k)
//
//   SELECT CASE WHEN g.found THEN g.n ELSE 0 END FROM a
//     LEFT JOIN (SELECT true AS found, count(*) AS n, k FROM b GROUP BY k) g ON g.k = a.k
//     LEFT JOIN (SELECT true AS found, k FROM c GROUP BY k) m ON m.k = a.k
//   WHERE m.found IS NOT NULL
//
// One that cannot be said in this way stays where it is, and makes the block a keyed stage.
#include "maintain/compile/subquery_joins.hpp"

#include "analysis/aggregate/calls.hpp"
#include "analysis/form/safety.hpp"
#include "maintain/compile/from_clause.hpp"
#include "maintain/compile/in_subqueries.hpp"
#include "pg/catalogs.hpp"
#include "pg/clauses.hpp"

namespace livemv {
namespace {

// Takes off a LIMIT that is a positive constant, and returns it.
std::optional<int64> take_limit(Query* query) {
  const std::optional<int64> count = constant_count(query->limitCount);
  if (!count || *count == 0 || query->limitOffset != nullptr) return std::nullopt;
  query->limitCount = nullptr;
  return count;
}

// The subqueries that CASE or COALESCE may keep from running.
List* conditional_sublinks(const Node* expr) {
  List* parts = NIL;
  for (const CaseExpr* choice : nodes_in<CaseExpr>(expr, 0)) {
    for (const CaseWhen* arm : each<CaseWhen>(choice->args)) {
      if (arm != linitial(choice->args)) parts = lappend(parts, arm->expr);
      parts = lappend(parts, arm->result);
    }
    parts = lappend(parts, choice->defresult);
  }
  for (const CoalesceExpr* choice : nodes_in<CoalesceExpr>(expr, 0))
    parts = list_concat(parts, list_copy_tail(choice->args, 1));
  List* links = NIL;
  for (SubLink* link : nodes_in<SubLink>(parts, 0)) links = lappend(links, link);
  return links;
}

// Whether a join would evaluate something of the block's that may fail.
bool has_risky_tie(const Query* subquery) {
  for (const Node* condition : each<Node>(conjuncts(subquery->jointree->quals))) {
    if (has_outer_reference(condition) && may_raise(condition)) return true;
  }
  return false;
}

}  // namespace

int SubqueryJoins::join(const Uncorrelated& subquery, Query* rows) {
  const int rtindex = block_.insert(position_, compiler_.leaf_for(rows));
  block_.items[position_].is_left = true;
  block_.items[position_++].on = subquery.conditions(block_.query, rtindex);
  return rtindex;
}

Node* SubqueryJoins::exists(const Query* subquery) {
  Query* rows = copy(subquery);
  take_limit(rows);
  if (is_single_aggregate(rows)) return nullptr;
  if (is_plain(rows)) rows->targetList = rows->sortClause = rows->distinctClause = NIL;
  std::optional<Uncorrelated> found = Uncorrelated::of(rows, block_, position_, Ties::equalities);
  if (!found) return nullptr;

  Query* groups = is_plain(rows) ? found->rows : select_all(subquery_entry(found->rows));
  const List* keys = list_copy_tail(get_tlist_exprs(groups->targetList, false), found->width);
  groups->targetList = NIL;
  found->width = 1;
  add_output(groups, makeBoolConst(true, false));
  for (const Expr* key : each<Expr>(keys)) add_group_key(groups, add_output(groups, key));
  if (keys == NIL) groups->havingQual = as_node(is_positive(as_expr(count_rows())));
  return make_null_test(column_of(block_.query, join(*found, groups), 1), IS_NOT_NULL);
}

// x IN (SELECT y ...) is NULL if no y equals x, but one is NULL, or x is and there is any y.
Node* SubqueryJoins::membership(const SubLink* link, bool null_is_false) {
  const Query* subquery = cast<Query>(link->subselect);
  if (!is_plain(subquery) || has_sublink(link->testexpr)) return nullptr;
  const auto exists_where = [&](const Node* condition) {
    Query* rows = copy(subquery);
    add_condition(rows, condition);
    return exists(rows);
  };
  const bool is_any = link->subLinkType == ANY_SUBLINK;
  const Node* decides = deciding_comparison(link, subquery->targetList);
  if (is_any && null_is_false) return exists_where(decides);

  const std::optional<Comparison> equality = as_comparison(decides);
  if (!equality || equality->strategy != BTEqualStrategyNumber ||
      tables_of(equality->left) != nullptr || has_outer_reference(equality->right)) {
    return nullptr;
  }
  Node* found = exists_where(decides);
  if (found == nullptr) return nullptr;
  Node* value = copy(equality->left);
  IncrementVarSublevelsUp(value, -1, 1);
  List* unknown = NIL;
  if (!is_never_null(compiler_.program(), subquery, equality->right))
    unknown = lappend(unknown, exists_where(make_null_test(equality->right, IS_NULL)));
  if (!is_never_null(compiler_.program(), original_, value))
    unknown = lappend(unknown, all_of(list_of(make_null_test(value, IS_NULL), exists(subquery))));
  return make_case(
      found, makeBoolConst(is_any, false),
      make_case(any_of(unknown), makeBoolConst(false, true), makeBoolConst(!is_any, false)));
}

std::optional<SubqueryJoins::SingleRow> SubqueryJoins::aggregates(const Query* subquery,
                                                                  Ties ties) {
  Query* query = copy(subquery);
  take_limit(query);
  if (has_limit(query) || query->windowClause != NIL || reason_to_keep_whole(query) != nullptr ||
      has_outer_aggregate(query) || expression_returns_set(as_node(query->targetList))) {
    return std::nullopt;
  }
  const List* above = list_of(get_tlist_exprs(query->targetList, false), query->havingQual);
  Query* groups = rows_of(query);
  groups->hasAggs = true;
  add_output(groups, makeBoolConst(true, false));
  bool only_extremes = true;
  for (const Aggref* call : nodes_in<Aggref>(above, 0)) {
    if (result_for_no_rows(call) == nullptr) return std::nullopt;
    const std::optional<Algebra> algebra = algebra_of(call);
    only_extremes &= algebra && algebra->selects;
    find_or_add_output(groups, call);
  }
  const List* calls = copy(groups->targetList);
  const std::optional<Uncorrelated> keyed =
      Uncorrelated::of(groups, block_, position_, only_extremes ? Ties::equalities : ties);
  if (!keyed) return std::nullopt;

  const int rtindex = join(*keyed, keyed->rows);
  Node* results = replace_nodes(above, [&](Node* node, int depth) -> Node* {
    const Aggref* call = depth == 0 ? as<Aggref>(node) : nullptr;
    if (call == nullptr) return nullptr;
    const auto column = [&](AttrNumber attno) {
      Var* var = column_of(block_.query, rtindex, attno);
      var->varlevelsup = 1;
      return as_node(var);
    };
    Node* value = column(tlist_member(as_expr(call), const_cast<List*>(calls))->resno);
    const Const* otherwise = result_for_no_rows(call);
    return otherwise->constisnull ? value : make_case(column(1), value, otherwise);
  });
  IncrementVarSublevelsUp(results, -1, 1);
  return SingleRow{nth<List>(cast<List>(results), 0), nth<Node>(cast<List>(results), 1)};
}

std::optional<Uncorrelated> SubqueryJoins::keyed_rows(const Query* subquery, bool only_one,
                                                      Ties ties) {
  Query* rows = copy(subquery);
  const bool with_ties =
      std::exchange(rows->limitOption, LIMIT_OPTION_COUNT) == LIMIT_OPTION_WITH_TIES;
  if (reason_to_keep_whole(subquery) != nullptr) return std::nullopt;
  const std::optional<int64> count = take_limit(rows);
  std::optional<Uncorrelated> keyed =
      Uncorrelated::of(rows, block_, position_, count ? Ties::equalities : ties);
  if (!keyed) return std::nullopt;
  if (count && (!only_one || (*count == 1 && !with_ties))) {
    Columns keys;
    for (int i = keyed->width; i < list_length(outputs_of(keyed->rows)); ++i) keys.push_back(i);
    Query* first = compiler_.first_rows_of(
        keyed->rows, keys, with_ties ? FirstRows::rank : FirstRows::row_number, *count);
    if (first == nullptr) return std::nullopt;
    keyed->rows = first;
    return keyed;
  }
  const List* groups = get_sortgrouplist_exprs(keyed->rows->groupClause, keyed->rows->targetList);
  const bool has_one_row = !count && groups != NIL && is_subset(groups, keyed->keys()) &&
                           !expression_returns_set(as_node(keyed->rows->targetList));
  return !only_one || has_one_row ? keyed : std::nullopt;
}

Node* SubqueryJoins::value(const Query* subquery, Ties ties) {
  if (!is_correlated(subquery)) {
    const std::optional<Uncorrelated> row =
        has_one_row_per(compiler_.program(), subquery, NIL)
            ? Uncorrelated::of(subquery, block_, position_, Ties::equalities)
            : std::nullopt;
    return row ? as_node(column_of(block_.query, join(*row, row->rows), 1)) : nullptr;
  }
  if (is_single_aggregate(subquery)) {
    const std::optional<SingleRow> row = aggregates(subquery, ties);
    return row ? as_node(only_when(as_expr(row->condition), nth<Expr>(row->outputs, 0))) : nullptr;
  }
  const std::optional<Uncorrelated> row = keyed_rows(subquery, true, ties);
  return row ? as_node(column_of(block_.query, join(*row, row->rows), 1)) : nullptr;
}

Node* SubqueryJoins::replace(const Node* expr, bool null_is_false) {
  check_stack_depth();
  if (null_is_false && (is_andclause(expr) || is_orclause(expr))) {
    List* operands = NIL;
    for (const Node* operand : each<Node>(cast<BoolExpr>(expr)->args))
      operands = lappend(operands, replace(operand, true));
    return is_andclause(expr) ? all_of(operands) : any_of(operands);
  }
  const List* conditional = conditional_sublinks(expr);
  return replace_nodes(expr, [&](Node* node, int /*depth*/) -> Node* {
    const SubLink* link = as<SubLink>(node);
    if (link == nullptr) return nullptr;
    if (!compiler_.program().has_leaf(link) ||
        !bms_is_subset(tables_of(link), block_.tables_before(position_)))
      return node;
    const Query* subquery = cast<Query>(link->subselect);
    const bool may_be_skipped = list_member(conditional, link);
    if (may_be_skipped && has_risky_tie(subquery)) return node;
    Node* joined = nullptr;
    if (link->subLinkType == EXISTS_SUBLINK) joined = exists(subquery);
    if (link->subLinkType == EXPR_SUBLINK)
      joined = value(subquery, may_be_skipped ? Ties::equalities : ties_);
    if (link->subLinkType == ANY_SUBLINK || link->subLinkType == ALL_SUBLINK)
      joined = membership(link, null_is_false && IsA(expr, SubLink));
    return joined != nullptr ? replace(joined, false) : node;
  });
}

void SubqueryJoins::replace_sublinks() {
  const auto replace_conditions = [&](const List* conditions) {
    List* replaced = NIL;
    for (const Node* condition : each<Node>(conditions))
      replaced = lappend(replaced, replace(condition, true));
    return replaced;
  };
  for (position_ = 0; position_ < block_.items.size(); ++position_) {
    List* on = replace_conditions(block_.items[position_].on);
    block_.items[position_].on = on;
  }
  block_.where = replace_conditions(block_.where);
  block_.query->targetList = as<List>(replace(as_node(block_.query->targetList), false));
  block_.store();
}

bool SubqueryJoins::replace_lateral(size_t position) {
  const JoinChain::Item item = block_.items[position];
  RangeTblEntry* entry = block_.entry_of(item);
  if (entry == nullptr || !entry->lateral || entry->rtekind != RTE_SUBQUERY ||
      entry->security_barrier || !compiler_.program().has_leaf(entry->subquery)) {
    return false;
  }
  const int rtindex = cast<RangeTblRef>(item.tree)->rtindex;
  position_ = position;
  if (!is_single_aggregate(entry->subquery)) {
    const std::optional<Uncorrelated> keyed = keyed_rows(entry->subquery, false, ties_);
    if (!keyed) return false;
    *entry = *compiler_.leaf_for(keyed->rows);
    List*& conditions = item.is_left ? block_.items[position].on : block_.where;
    conditions = list_concat(conditions, keyed->conditions(block_.query, rtindex));
    return block_.store(), true;
  }

  const std::optional<SingleRow> row = aggregates(entry->subquery, ties_);
  if (!row) return false;
  block_.items.erase(block_.items.nth(position_));
  const auto output = [&](const Var* var) { return nth<Expr>(row->outputs, var->varattno - 1); };
  List* matches = conjuncts(row->condition);
  if (!item.is_left) block_.where = list_concat(block_.where, std::exchange(matches, NIL));
  for (const Node* condition : each<Node>(item.on)) {
    if (is_true(condition)) continue;
    matches = lappend(matches, replace_nodes(condition, [&](Node* node, int depth) -> Node* {
                        const Var* var = as<Var>(node);
                        if (var == nullptr || level_of(node) != depth || var->varno != rtindex)
                          return nullptr;
                        Node* value = as_node(copy(output(var)));
                        return IncrementVarSublevelsUp(value, depth, 0), value;
                      }));
  }
  block_.store([&](const Var* var) -> Node* {
    if (var->varno != rtindex) return nullptr;
    return as_node(only_when(matches != NIL ? as_expr(all_of(matches)) : nullptr, output(var)));
  });
  return true;
}

}  // namespace livemv
