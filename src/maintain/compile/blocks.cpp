// The order in which a block is taken apart, and the steps that need no file of their own.
#include "analysis/form/expression.hpp"
#include "maintain/compile/compiler.hpp"
#include "maintain/compile/from_clause.hpp"
#include "pg/clauses.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

bool is_correlated(const Query* query) {
  return any_node(query, [](Node* node, int depth) {
    const RangeTblEntry* entry = as<RangeTblEntry>(node);
    const bool is_cte = entry != nullptr && entry->rtekind == RTE_CTE;
    return (is_cte ? static_cast<int>(entry->ctelevelsup) : level_of(node)) > depth;
  });
}

bool aggregates_in_subquery(const Query* query) {
  return any_node(query, [](Node* node, int depth) {
    return depth > 0 && !IsA(node, Var) && level_of(node) == depth;
  });
}

// Users count on the order in SELECT array_agg(x) FROM (SELECT x FROM t ORDER BY x) s, although SQL
// does not promise it.
bool relies_on_subquery_order(const Query* query) {
  bool ordered = false;
  for (const RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
    ordered |= entry->rtekind == RTE_SUBQUERY && entry->subquery->sortClause != NIL;
  }
  if (!ordered) return false;
  if (query->sortClause == NIL && (has_limit(query) || query->hasDistinctOn)) return true;
  for (const WindowClause* window : each<WindowClause>(query->windowClause)) {
    if (window->orderClause == NIL) return true;
  }
  return any_node(query, [](Node* node, int depth) {
    const Aggref* call = depth == 0 ? as<Aggref>(node) : nullptr;
    return call != nullptr && call->aggorder == NIL && !algebra_of(call) && !decompose(call);
  });
}

const char* reason_to_keep_whole(const Query* query) {
  if (query->cteList != NIL)
    return "it has a CTE that is recursive, or is read twice and depends on row order";
  if (aggregates_in_subquery(query)) return "a subquery has an aggregate of the query around it";
  if (relies_on_subquery_order(query)) return "it relies on the order of a subquery's rows";
  if ((has_limit(query) || query->hasDistinctOn) && may_expand_after_sort(query))
    return "it has a set-returning function beside LIMIT or DISTINCT ON";
  return nullptr;
}

bool is_prefix_of_stage(const Query* query) {
  if (list_length(query->rtable) != 1 || rte_at(query, 1)->rtekind != RTE_NAMEDTUPLESTORE ||
      conditions_of(query->jointree) != NIL) {
    return false;
  }
  for (const TargetEntry* output : each<TargetEntry>(query->targetList)) {
    const Var* var = as<Var>(output->expr);
    if (var == nullptr || var->varattno != output->resno) return false;
  }
  return true;
}

// An entry that is only sorted by still multiplies the rows if it returns a set.
bool junk_returns_set(const Query* query) {
  return expression_returns_set(as_node(list_difference_ptr(query->targetList, outputs_of(query))));
}

void drop_junk(Query* query) {
  query->targetList = outputs_of(query);
  for (TargetEntry* output : each<TargetEntry>(query->targetList)) output->ressortgroupref = 0;
}

// What every window is partitioned by.
List* common_partition(const Query* query) {
  List* common = NIL;
  bool first = true;
  for (const WindowClause* window : each<WindowClause>(query->windowClause)) {
    List* keys = get_sortgrouplist_exprs(window->partitionClause, query->targetList);
    common = std::exchange(first, false) ? list_union(NIL, keys) : list_intersection(common, keys);
  }
  return common;
}

}  // namespace

InputId Compiler::stage_for(Query* query) {
  for (const auto& [seen, input] : compiled_) {
    if (equal(seen, query)) return input;
  }
  Query* original = copy(query);
  Query* linear = lower(query);
  const InputId input =
      is_prefix_of_stage(linear) ? *program_.input_of(rte_at(linear, 1)) : add_linear({linear});
  compiled_.emplace_back(original, input);
  return input;
}

Query* Compiler::lower(Query* query) {
  check_stack_depth();
  CHECK_FOR_INTERRUPTS();
  if (const char* reason = reason_to_keep_whole(query)) return floor(query, reason);
  if (has_limit(query)) return lower_limit(query);
  if (query->distinctClause != NIL) return lower_distinct(query);
  query->sortClause = NIL;
  if (query->setOperations != nullptr) return lower_set_operation(query);
  if (is_grouped(query)) return lower_grouping(query);
  if (has_window_call(query->targetList)) return lower_windows(query);
  query->windowClause = NIL;
  if (junk_returns_set(query)) query = split_off(query);
  drop_junk(query);
  return lower_from(query);
}

// A subquery that refers to nothing outside itself is a stage. The others stay where they are.
void Compiler::lower_subqueries(Query* query) {
  check_stack_depth();
  const auto lowered = [&](Query* subquery) -> std::optional<InputId> {
    if (!program_.has_leaf(subquery)) return std::nullopt;
    if (!is_correlated(subquery)) return stage_for(copy(subquery));
    if (!relies_on_subquery_order(subquery)) lower_subqueries(subquery);
    return std::nullopt;
  };
  Vector<Node*> nodes;
  any_node(query, [&](Node* node, int depth) {
    if (depth == 0 && (IsA(node, SubLink) || IsA(node, RangeTblEntry))) nodes.push_back(node);
    return false;
  });
  for (Node* node : nodes) {
    auto* entry = as<RangeTblEntry>(node);
    if (entry != nullptr && entry->rtekind != RTE_SUBQUERY) continue;
    Query* subquery =
        entry != nullptr ? entry->subquery : cast<Query>(cast<SubLink>(node)->subselect);
    // A stage's rows have no order, and ARRAY(SELECT ... ORDER BY) shows one.
    if (entry == nullptr && cast<SubLink>(node)->subLinkType == ARRAY_SUBLINK) continue;
    const std::optional<InputId> stage = lowered(subquery);
    if (!stage) continue;
    if (entry != nullptr && entry->security_barrier) {
      program_.stages[*stage - program_.source_count()].is_barrier = true;
    }
    if (entry != nullptr && query->setOperations == nullptr) {
      *entry = *program_.leaf_for(*stage);
    } else {
      *subquery = *select_from(*stage, list_length(outputs_of(subquery)));
    }
  }
}

// Makes a stage of the query, and returns SELECT * over it, with the same sort references and junk.
Query* Compiler::split_off(Query* query) {
  const List* entries = copy(query->targetList);
  expose_junk(query);
  Query* outer = select_from(stage_for(query), list_length(entries));
  for (TargetEntry* output : each<TargetEntry>(outer->targetList)) {
    const auto* original = nth<TargetEntry>(entries, output->resno - 1);
    output->ressortgroupref = original->ressortgroupref;
    output->resjunk = original->resjunk;
  }
  return outer;
}

Query* Compiler::lower_limit(Query* query) {
  const int width = list_length(outputs_of(query));
  Node* count = std::exchange(query->limitCount, nullptr);
  Node* offset = std::exchange(query->limitOffset, nullptr);
  const LimitOption option = std::exchange(query->limitOption, LIMIT_OPTION_COUNT);
  List* order = copy(query->sortClause);

  Query* outer = split_off(query);
  expose_junk(outer);
  outer->sortClause = order;
  outer->limitCount = count;
  outer->limitOffset = offset;
  outer->limitOption = option;

  const bool is_all = count == nullptr || (IsA(count, Const) && cast<Const>(count)->constisnull);
  const bool has_cutoff = order != NIL && !is_all && !has_sublink(count) && !has_sublink(offset);
  const char* reason =
      "it has a LIMIT, which is recomputed when a change reaches the rows that it keeps";
  return select_from(add_stage(keyed_stage(program_, outer, NIL, false, reason, has_cutoff)),
                     width);
}

Query* Compiler::lower_distinct(Query* query) {
  List* distinct = std::exchange(query->distinctClause, NIL);
  List* order = std::exchange(query->sortClause, NIL);
  const bool distinct_on = std::exchange(query->hasDistinctOn, false);
  if (!distinct_on && !is_grouped(query) && query->windowClause == NIL &&
      !expression_returns_set(as_node(query->targetList))) {
    query->groupClause = distinct;
    return lower(query);
  }
  Query* outer = split_off(query);
  if (!distinct_on) {
    outer->targetList = outputs_of(outer);
    outer->groupClause = distinct;
    return lower(outer);
  }
  outer->distinctClause = distinct;
  outer->sortClause = order;
  outer->hasDistinctOn = true;
  return keyed(outer, get_sortgrouplist_exprs(distinct, outer->targetList), true,
               "DISTINCT ON is recomputed by its key");
}

// Makes a stage of FROM and WHERE, whose first columns are `expressions`, and reads that instead.
void Compiler::push_from_down(Query* query, List* expressions) {
  Query* rows = rows_of(query);
  for (const Expr* expr : each<Expr>(expressions)) add_output(rows, copy(expr));
  query->targetList =
      cast<List>(replace_nodes(query->targetList, [&](Node* node, int depth) -> Node* {
        if (const Var* var = as<Var>(node);
            var != nullptr && static_cast<int>(var->varlevelsup) == depth) {
          return read_as_output(rows, var, depth);
        }
        const TargetEntry* entry = depth == 0 ? as<TargetEntry>(node) : nullptr;
        if (entry == nullptr || !list_member(expressions, entry->expr)) return nullptr;
        TargetEntry* replaced = flatCopyTargetEntry(const_cast<TargetEntry*>(entry));
        replaced->expr = as_expr(read_as_output(rows, entry->expr, 0));
        return as_node(replaced);
      }));
  read_only(query, program_.leaf_for(stage_for(rows)));
}

Query* Compiler::lower_windows(Query* query) {
  List* partition = common_partition(query);
  if (expression_returns_set(as_node(partition))) partition = NIL;
  push_from_down(query, partition);
  lower_subqueries(query);
  if (partition == NIL) return floor(query, "its windows share no PARTITION BY");
  return keyed(query, common_partition(query), false, "windows are recomputed by partition");
}

// As a stage, a FROM item that reads no table can anchor slices: the days of a calendar, say.
void Compiler::stage_constant_items(Query* query) {
  Relids items = tables_in(query->jointree);
  for (int rtindex = -1; (rtindex = bms_next_member(items, rtindex)) >= 0;) {
    RangeTblEntry* entry = rte_at(query, rtindex);
    Query* rows = make_select();
    add_from(rows, copy(entry));
    const bool is_read_whole = any_node(query, [&](Node* node, int depth) {
      const Var* var = as<Var>(node);
      return var != nullptr && var->varno == rtindex && var->varattno == 0 &&
             static_cast<int>(var->varlevelsup) == depth;
    });
    if (entry->lateral || is_read_whole || program_.has_leaf(rows)) continue;
    for (const Expr* column : each<Expr>(expand_columns(entry))) add_output(rows, column);
    *entry = *program_.leaf_for(add_linear({rows}));
  }
}

Query* Compiler::lower_from(Query* query) {
  const int width = list_length(query->targetList);
  lower_subqueries(query);
  if (is_linear(program_, query)) return query;
  stage_constant_items(query);
  if (const std::optional<InputId> arms = split_full_join(query)) return select_from(*arms, width);
  const std::optional<Anchor> anchor = choose_anchor(program_, query);
  if (!anchor)
    return floor(query, "no table that its outer joins and subqueries hang on has a key");
  return keyed(query, anchor->key, anchor->is_unique,
               "outer joins and subqueries are recomputed for the rows that they hang on");
}

}  // namespace livemv
