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

// The greatest value of a constant, or of a constant array's elements. It is 0 if that is unknown.
int64 greatest_count(const Node* value) {
  if (!type_is_array(exprType(value))) return constant_count(value).value_or(0);
  const Const* array = as<Const>(fold_expression(value));
  if (array == nullptr || array->constisnull || !is_integer(get_element_type(array->consttype)))
    return 0;
  const Oid type = get_element_type(array->consttype);
  ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(array->constvalue), 0, nullptr);
  Const* element = makeNullConst(type, -1, InvalidOid);
  int64 greatest = 0;
  while (array_iterate(elements, &element->constvalue, &element->constisnull))
    greatest = std::max(greatest, integer_value(element).value_or(0));
  return greatest;
}

// The greatest value that a condition allows a column of an entry, and that column.
std::optional<std::pair<AttrNumber, int64>> upper_bound_in(const Node* condition, int rtindex) {
  const auto* list = as<ScalarArrayOpExpr>(condition);
  if (list != nullptr && !list->useOr) return std::nullopt;
  std::optional<Comparison> test =
      list != nullptr ? as_array_comparison(condition) : as_comparison(condition);
  if (!test || test->strategy == not_equal_strategy) return std::nullopt;
  if (!IsA(test->left, Var) && list == nullptr) {
    std::swap(test->left, test->right);
    test->strategy = BTCommuteStrategyNumber(test->strategy);
  }
  const Var* column = as<Var>(test->left);
  if (column == nullptr || column->varno != rtindex || column->varlevelsup != 0 ||
      test->strategy > BTEqualStrategyNumber) {
    return std::nullopt;
  }
  const int64 most = greatest_count(test->right) - (test->strategy == BTLessStrategyNumber ? 1 : 0);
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

bool sums_up_partition(const Query* query, const WindowFunc* call, const WindowClause* window) {
  return can_be_joined(query, call) &&
         equal(window_of(query, call)->partitionClause, window->partitionClause);
}

// How many of the rows after its own a call reads, if that is a constant.
std::optional<int64> rows_ahead(const WindowFunc* call) {
  const Oid function = call->winfnoid;
  if (function == F_LAG_ANYELEMENT) return 0;
  if (function == F_LEAD_ANYELEMENT) return 1;
  const bool lags =
      function == F_LAG_ANYELEMENT_INT4 || function == F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE;
  const bool leads =
      function == F_LEAD_ANYELEMENT_INT4 || function == F_LEAD_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE;
  const std::optional<int64> offset =
      lags || leads ? constant_count(nth<Node>(call->args, 1)) : std::nullopt;
  return offset && lags ? 0 : offset;
}

// How many rows past the bound on this ranking the query's window calls need. None if they may need
// them all.
std::optional<int64> rows_past_bound(const Query* query, const WindowFunc* bounded) {
  if (has_limit(query) || query->distinctClause != NIL || query->cteList != NIL ||
      expression_returns_set(as_node(query->targetList)) || reason_to_keep_whole(query) != nullptr)
    return std::nullopt;
  const WindowClause* window = window_of(query, bounded);
  int64 most = 0;
  for (const WindowFunc* call : nodes_in<WindowFunc>(query->targetList, 0)) {
    if (sums_up_partition(query, call, window)) continue;
    const std::optional<int64> ahead = ranking_of(call) ? 0 : rows_ahead(call);
    if (!ahead || !sort_alike(window_of(query, call), window) ||
        (*ahead > 0 && bounded->winfnoid != F_ROW_NUMBER))
      return std::nullopt;
    most = std::max(most, *ahead);
  }
  return most;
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

  // An aggregate of the whole partition is computed from all its rows, and joined to the first.
  List* totals = NIL;
  List* aggregates = NIL;
  for (WindowFunc* call : nodes_in<WindowFunc>(outputs, 0)) {
    if (!sums_up_partition(query, call, window)) continue;
    totals = lappend(totals, call);
    aggregates = lappend(aggregates, as_aggregate(call));
  }
  InputId kept = *program_.input_of(rte_at(first, 1));
  const int width = program_.stage(kept).columns->natts;
  if (totals != NIL) kept = join_partitions(kept, stage_for(rows), partition, aggregates);
  read_only(query, program_.leaf_for(kept));

  query->targetList = as<List>(replace_nodes(outputs, [&](Node* node, int depth) -> Node* {
    const WindowFunc* call = depth == 0 ? as<WindowFunc>(node) : nullptr;
    if (call == nullptr) return nullptr;
    for (int i = 0; i < list_length(totals); ++i) {
      if (equal(call, list_nth(totals, i)))
        return as_node(column_of(query, 1, static_cast<AttrNumber>(width + i + 1)));
    }
    const bool is_one = count == 1 && ranking_of(call) &&
                        (ranking == FirstRows::row_number || call->winfnoid != F_ROW_NUMBER);
    return is_one ? make_bigint(1) : nullptr;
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
    if (call == nullptr || !ranking_of(call) || bound->second >= count) continue;
    bounded = call;
    count = bound->second;
  }
  if (bounded == nullptr) return;
  const WindowClause* window = window_of(subquery, bounded);
  const std::optional<int64> more = rows_past_bound(subquery, bounded);
  if (more && *more < PG_INT64_MAX - count && partition_columns(subquery, window->partitionClause))
    keep_first_rows(subquery, window, *ranking_of(bounded), count + *more);
}

}  // namespace livemv
