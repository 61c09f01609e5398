// LIMIT, DISTINCT ON and a bound on a ranking function all keep the first rows of a partition:
//
//   SELECT * FROM (SELECT *, rank() OVER (PARTITION BY k ORDER BY x) AS n FROM t) s WHERE n <= 3
//
//   first   the rows of t that have a rank up to 3
//           SELECT * FROM (SELECT *, rank() OVER (PARTITION BY k ORDER BY x) AS n FROM first) s ...
#include "analysis/form/join_tree.hpp"
#include "maintain/compile/compiler.hpp"
#include "maintain/storage/row_order.hpp"
#include "pg/clauses.hpp"

namespace livemv {
namespace {

// The value of a LIMIT or an OFFSET, or `otherwise` if it is absent or NULL.
std::optional<int64> count_or(const Node* count, int64 otherwise) {
  const Const* constant = as<Const>(count);
  return count == nullptr || (constant != nullptr && constant->constisnull) ? otherwise
                                                                            : constant_count(count);
}

std::optional<FirstRows::Ranking> ranking_of(const WindowFunc* call) {
  if (call->winfnoid == F_ROW_NUMBER) return FirstRows::row_number;
  if (call->winfnoid == F_RANK_) return FirstRows::rank;
  return call->winfnoid == F_DENSE_RANK_ ? std::optional(FirstRows::dense_rank) : std::nullopt;
}

// The columns of these clauses, if each has the default equality.
std::optional<Columns> partition_columns(const Query* query, const List* clauses) {
  Columns columns;
  for (SortGroupClause* clause : each<SortGroupClause>(clauses)) {
    const TargetEntry* key = get_sortgroupclause_tle(clause, query->targetList);
    if (clause->eqop != lookup_type_cache(exprType(as_node(key->expr)), TYPECACHE_EQ_OPR)->eq_opr)
      return std::nullopt;
    columns.push_back(key->resno - 1);
  }
  return columns;
}

// The greatest value that a condition allows a column of an entry, and that column.
std::optional<std::pair<AttrNumber, int64>> upper_bound_in(const Node* condition, int rtindex) {
  std::optional<Comparison> test = as_comparison(condition);
  if (!test || test->strategy == not_equal_strategy) return std::nullopt;
  if (!IsA(test->left, Var)) {
    std::swap(test->left, test->right);
    test->strategy = BTCommuteStrategyNumber(test->strategy);
  }
  const Var* column = as<Var>(test->left);
  if (column == nullptr || column->varno != rtindex || column->varlevelsup != 0 ||
      test->strategy > BTEqualStrategyNumber) {
    return std::nullopt;
  }
  const int64 most =
      constant_count(test->right).value_or(0) - (test->strategy == BTLessStrategyNumber ? 1 : 0);
  return most > 0 ? std::optional(std::pair{column->varattno, most}) : std::nullopt;
}

// The conditions that a row of an entry must meet to matter.
List* conditions_on(const Query* query, int rtindex) {
  List* conditions = required_conditions_of(query->jointree);
  for_each_join_node(query->jointree, [&](Node* node, bool /*nullable*/) {
    const auto* join = as<JoinExpr>(node);
    const auto* side =
        join != nullptr && join->jointype == JOIN_LEFT ? as<RangeTblRef>(join->rarg) : nullptr;
    if (side != nullptr && side->rtindex == rtindex)
      conditions = list_concat(conditions, conjuncts(join->quals));
  });
  return conditions;
}

// Whether no row's window calls depend on the rows that come after it in this window.
bool only_ranks_in(const Query* query, const WindowClause* window) {
  for (const WindowFunc* call : nodes_in<WindowFunc>(query->targetList, 0)) {
    if (!ranking_of(call) || !sort_alike(window_of(query, call), window)) return false;
  }
  return !has_limit(query) && query->distinctClause == NIL && query->cteList == NIL &&
         !expression_returns_set(as_node(query->targetList)) &&
         reason_to_keep_whole(query) == nullptr;
}

}  // namespace

std::optional<int64> constant_count(const Node* count) {
  if (count == nullptr || any_node(count, [](Node* node, int) { return IsA(node, Var); }))
    return std::nullopt;
  const std::optional<int64> value = integer_value(fold_expression(count));
  return value >= 0 ? value : std::nullopt;
}

Vector<OrderKey> order_keys(const Query* query, const List* clauses) {
  Vector<OrderKey> keys;
  for (SortGroupClause* clause : each<SortGroupClause>(clauses)) {
    keys.push_back({get_sortgroupclause_tle(clause, query->targetList)->resno - 1, clause->sortop,
                    clause->nulls_first});
  }
  return keys;
}

Query* Compiler::first_rows_of(const Query* query, const Columns& partition,
                               FirstRows::Ranking ranking, int64 count) {
  Query* all = copy(query);
  expose_junk(all);
  TupleDesc columns = output_columns(all);
  FirstRows how{.ranking = ranking, .count = count};
  for (const int column : partition) {
    const Oid less =
        lookup_type_cache(TupleDescAttr(columns, column)->atttypid, TYPECACHE_LT_OPR)->lt_opr;
    if (!OidIsValid(less)) return nullptr;
    how.ordering.partition.push_back({column, less, false});
  }
  for (const OrderKey& key : order_keys(all, all->sortClause)) {
    if (std::ranges::count(partition, key.column) == 0) how.ordering.order.push_back(key);
  }
  if (partition.size() > most_key_columns ||
      (count > few_first_rows && !can_be_indexed(columns, how.ordering)))
    return nullptr;
  how.input = stage_for(all);
  return select_like(add_stage(first_rows_stage(program_, how)), query);
}

Query* Compiler::lower_distinct_on(Query* query) {
  const std::optional<Columns> partition = partition_columns(query, query->distinctClause);
  Query* rows = copy(query);
  rows->distinctClause = NIL;
  rows->hasDistinctOn = false;
  Query* first = partition ? first_rows_of(rows, *partition, FirstRows::row_number, 1) : nullptr;
  return first != nullptr ? lower(first)
                          : floor(query, "its DISTINCT ON has a key with no default order");
}

// The rows that are numbered after `offset`, and up to `end`.
Query* Compiler::lower_by_numbers(Query* rows, List* order, int64 offset, int64 end) {
  const int width = list_length(outputs_of(rows));
  expose_junk(rows);
  WindowClause* window = makeNode(WindowClause);
  window->orderClause = order;
  window->frameOptions = FRAMEOPTION_DEFAULTS;
  rows->windowClause = list_of(window);
  WindowFunc* call = makeNode(WindowFunc);
  call->winfnoid = F_ROW_NUMBER;
  call->wintype = INT8OID;
  call->winref = window->winref = 1;
  const AttrNumber number = add_output(rows, call)->resno;
  Query* outer = select_from(stage_for(rows), width);
  add_condition(outer, make_comparison(column_of(outer, 1, number), BTGreaterStrategyNumber,
                                       int8_constant(offset)));
  add_condition(outer, make_comparison(column_of(outer, 1, number), BTLessEqualStrategyNumber,
                                       int8_constant(end)));
  return outer;
}

Query* Compiler::lower_limit(Query* query) {
  const std::optional<int64> count = count_or(query->limitCount, PG_INT64_MAX);
  const std::optional<int64> offset = count_or(query->limitOffset, 0);
  Query* rows = copy(query);
  rows->limitCount = rows->limitOffset = nullptr;
  const bool with_ties =
      std::exchange(rows->limitOption, LIMIT_OPTION_COUNT) == LIMIT_OPTION_WITH_TIES;
  if (count > 0 && offset) {
    const int64 end = *offset + std::min(*count, PG_INT64_MAX - *offset);
    const bool has_one_row =
        is_single_aggregate(rows) && !expression_returns_set(as_node(rows->targetList));
    if (*offset == 0 && (end == PG_INT64_MAX || has_one_row)) return lower(rows);
    if (end == PG_INT64_MAX || (end > few_first_rows && rows->sortClause == NIL))
      return lower_by_numbers(split_off(rows), query->sortClause, *offset, end);
    if (Query* first =
            first_rows_of(rows, {}, with_ties ? FirstRows::rank : FirstRows::row_number, end))
      return *offset == 0 ? lower(first)
                          : lower_by_numbers(first, query->sortClause, *offset, PG_INT64_MAX);
  }

  const int width = list_length(outputs_of(query));
  Query* outer = split_off(rows);
  expose_junk(outer);
  outer->sortClause = query->sortClause;
  outer->limitCount = query->limitCount;
  outer->limitOffset = query->limitOffset;
  outer->limitOption = query->limitOption;
  Query* limited =
      floor(outer, "its LIMIT is not a positive constant, or follows an unusual order");
  limited->targetList = list_truncate(limited->targetList, width);
  return limited;
}

void Compiler::keep_first_rows(Query* query, const WindowClause* window, FirstRows::Ranking ranking,
                               int64 count) {
  query->sortClause = NIL;
  if (is_grouped(query)) read_groups(query);
  Query* rows = rows_of(query);
  Columns partition;
  for (const Expr* key :
       each<Expr>(get_sortgrouplist_exprs(window->partitionClause, query->targetList)))
    partition.push_back(find_or_add_output(rows, key));
  Vector<OrderKey> order = order_keys(query, window->orderClause);
  for (OrderKey& key : order)
    key.column = find_or_add_output(rows, nth<TargetEntry>(query->targetList, key.column)->expr);
  List* outputs = read_through(rows, query->targetList);
  rows->sortClause = sort_clauses(rows, order);
  const Query* first = first_rows_of(rows, partition, ranking, count);
  if (first == nullptr) return;
  read_only(query, rte_at(first, 1));
  query->targetList = outputs;
  if (count > 1 ||
      (ranking != FirstRows::row_number && any_node(outputs, [](Node* node, int depth) {
         return depth == 0 && IsA(node, WindowFunc) &&
                cast<WindowFunc>(node)->winfnoid == F_ROW_NUMBER;
       }))) {
    return;
  }
  query->targetList = as<List>(replace_nodes(outputs, [](Node* node, int depth) {
    return depth == 0 && IsA(node, WindowFunc) ? make_bigint(1) : nullptr;
  }));
}

void Compiler::cut_ranked_subquery(const Query* query, int rtindex) {
  Query* subquery = rte_at(query, rtindex)->subquery;
  if (subquery->windowClause == NIL || is_correlated(subquery) || !program_.has_leaf(subquery))
    return;
  const WindowFunc* bounded = nullptr;
  int64 count = PG_INT64_MAX;
  for (const Node* condition : each<Node>(conditions_on(query, rtindex))) {
    const auto bound = upper_bound_in(condition, rtindex);
    const auto* call =
        bound ? as<WindowFunc>(nth<TargetEntry>(subquery->targetList, bound->first - 1)->expr)
              : nullptr;
    if (call == nullptr || bound->second >= count) continue;
    bounded = call;
    count = bound->second;
  }
  const WindowClause* window = bounded != nullptr ? window_of(subquery, bounded) : nullptr;
  if (window != nullptr && only_ranks_in(subquery, window) &&
      partition_columns(subquery, window->partitionClause))
    keep_first_rows(subquery, window, *ranking_of(bounded), count);
}

}  // namespace livemv
