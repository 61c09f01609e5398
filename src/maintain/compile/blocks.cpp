// The order in which a block is taken apart, and the steps that need no file of their own.
#include "analysis/form/barrier.hpp"
#include "analysis/form/expression.hpp"
#include "analysis/time/clock_tests.hpp"
#include "maintain/compile/compiler.hpp"
#include "maintain/compile/correlation.hpp"
#include "maintain/compile/from_clause.hpp"
#include "pg/clauses.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

bool is_whole_stage(const Query* query) {
  if (list_length(query->rtable) != 1 || rte_at(query, 1)->rtekind != RTE_NAMEDTUPLESTORE ||
      conditions_of(query->jointree) != NIL ||
      list_length(query->targetList) != list_length(rte_at(query, 1)->coltypes)) {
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

bool is_of_one_row(const Node* expr) {
  return !has_aggregate(expr) && !has_window_call(expr) && !has_sublink(expr) &&
         !any_node(expr, [](Node* node, int) { return IsA(node, CaseTestExpr); });
}

void drop_junk(Query* query) {
  query->targetList = outputs_of(query);
  for (TargetEntry* output : each<TargetEntry>(query->targetList)) output->ressortgroupref = 0;
}

}  // namespace

InputId Compiler::stage_for(Query* query) {
  for (const auto& [seen, input] : compiled_) {
    if (equal(seen, query)) return input;
  }
  Query* original = copy(query);
  Query* linear = lower(query);
  const InputId input =
      is_whole_stage(linear) ? *program_.input_of(rte_at(linear, 1)) : add_linear({linear});
  compiled_.emplace_back(original, input);
  return input;
}

Query* Compiler::lower(Query* query) {
  check_stack_depth();
  CHECK_FOR_INTERRUPTS();
  order_aggregates_as_subquery(query);
  const char* reason = reason_to_keep_whole(query);
  if (reason == nullptr) reason = lower_ctes(query);
  if (reason != nullptr) return floor(query, reason);
  if (has_limit(query)) return lower_limit(query);
  if (query->hasDistinctOn) return lower_distinct_on(query);
  if (query->distinctClause != NIL) return lower_distinct(query);
  query->sortClause = NIL;
  if (query->setOperations != nullptr) return lower_set_operation(query);
  if (is_grouped(query)) read_groups(query);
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
    if (reason_to_keep_whole(subquery) == nullptr) lower_subqueries(subquery);
    return std::nullopt;
  };
  for (int rtindex = 1; rtindex <= list_length(query->rtable); ++rtindex) {
    if (rte_at(query, rtindex)->rtekind == RTE_SUBQUERY) cut_ranked_subquery(query, rtindex);
  }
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
    std::optional<InputId> stage = lowered(subquery);
    if (!stage) continue;
    // OFFSET 0 is how users keep a condition that may fail from the rows that a subquery drops.
    if (entry != nullptr &&
        (entry->security_barrier || (has_limit(subquery) && has_risky_condition(query))))
      stage = as_barrier(*stage);
    if (entry != nullptr && query->setOperations == nullptr) {
      *entry = *program_.leaf_for(*stage);
    } else {
      *subquery = *select_from(*stage, list_length(outputs_of(subquery)));
    }
  }
}

// Makes a stage of the query, and returns SELECT * over it, with the same sort references and junk.
Query* Compiler::split_off(Query* query) {
  Query* all = copy(query);
  expose_junk(all);
  return select_like(stage_for(all), query);
}

Query* Compiler::lower_distinct(Query* query) {
  List* distinct = std::exchange(query->distinctClause, NIL);
  query->sortClause = NIL;
  if (is_grouped(query) || query->windowClause != NIL ||
      expression_returns_set(as_node(query->targetList))) {
    query = split_off(query);
    query->targetList = outputs_of(query);
  }
  query->groupClause = distinct;
  return lower(query);
}

// Makes a stage of FROM and WHERE, whose first columns are `expressions`, and reads that instead.
void Compiler::push_from_down(Query* query, List* expressions) {
  Query* rows = rows_of(query);
  for (const Expr* expr : each<Expr>(expressions)) add_output(rows, copy(expr));
  // Only a linear stage follows the clock row by row.
  const List* tests = clock_tests(query->targetList).value_or(NIL);
  query->targetList =
      cast<List>(replace_nodes(query->targetList, [&](Node* node, int depth) -> Node* {
        if (const Var* var = as<Var>(node);
            var != nullptr && static_cast<int>(var->varlevelsup) == depth) {
          return read_as_output(rows, var, depth);
        }
        if (depth == 0 && list_member(tests, node) && is_of_one_row(node))
          return read_as_output(rows, node, 0);
        const TargetEntry* entry = depth == 0 ? as<TargetEntry>(node) : nullptr;
        if (entry == nullptr || !list_member(expressions, entry->expr)) return nullptr;
        TargetEntry* replaced = flatCopyTargetEntry(const_cast<TargetEntry*>(entry));
        replaced->expr = as_expr(read_as_output(rows, entry->expr, 0));
        return as_node(replaced);
      }));
  read_only(query, program_.leaf_for(stage_for(rows)));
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
  lower_joins(query, Ties::any);
  if (is_linear(program_, query)) return query;
  const std::optional<Anchor> anchor = choose_anchor(program_, query);
  if (!anchor) return floor(query, "no table that its subqueries hang on has a key");
  return keyed(query, anchor->key, anchor->is_unique,
               "a subquery that cannot be joined is run again for the rows that it affects");
}

}  // namespace livemv
