// The window calls of a block are taken off one partition and order at a time, each set by a stage
// that passes on the columns which the rest needs. Calls that sort alike stay together, since they
// must break ties in one way.
//
//   ranks, running values, bounded frames    a window stage
//   an aggregate of the whole partition      a join to the partition's group
//   any other, such as ntile                 a keyed stage, which recomputes the partition
#include "analysis/aggregate/calls.hpp"
#include "analysis/form/expression.hpp"
#include "maintain/compile/compiler.hpp"
#include "maintain/compile/from_clause.hpp"
#include "maintain/compile/window_calls.hpp"
#include "maintain/storage/row_order.hpp"

namespace livemv {
namespace {

// The join has a branch for each set of keys that are NULL.
constexpr int most_joined_keys = 2;

bool has_pseudo_type(const List* expressions) {
  for (const Node* expr : each<Node>(expressions)) {
    if (get_typtype(exprType(expr)) == TYPTYPE_PSEUDO || IsA(expr, NamedArgExpr)) return true;
  }
  return false;
}

List* partition_of(const Query* query, const WindowClause* window) {
  return get_sortgrouplist_exprs(window->partitionClause, query->targetList);
}

// The calls that go into the next stage. Those that can be joined come last, because a change to
// their values would reach every row of a window stage after them.
List* next_calls(const Query* query) {
  List* calls = NIL;
  for (const bool joined : {false, true}) {
    for (WindowFunc* call : nodes_in<WindowFunc>(query->targetList, 0)) {
      if (can_be_joined(query, call) != joined) continue;
      const WindowClause* own = window_of(query, call);
      const WindowClause* first = calls != NIL ? window_of(query, nth<WindowFunc>(calls, 0)) : own;
      if (joined ? equal(own->partitionClause, first->partitionClause) : sort_alike(own, first))
        calls = list_append_unique(calls, call);
    }
    if (calls != NIL) break;
  }
  return calls;
}

// Leaves out the windows that only these calls use, and the junk entries that only those need.
void drop_windows_of(Query* query, const List* calls) {
  List* windows = NIL;
  List* clauses = NIL;
  for (const WindowFunc* call : nodes_in<WindowFunc>(query->targetList, 0)) {
    if (list_member(calls, call)) continue;
    const WindowClause* window = window_of(query, call);
    windows = list_append_unique_ptr(windows, const_cast<WindowClause*>(window));
    clauses = list_concat(list_concat(clauses, window->partitionClause), window->orderClause);
  }
  query->windowClause = windows;
  for (TargetEntry* entry : each<TargetEntry>(std::exchange(query->targetList, NIL))) {
    if (entry->resjunk && !expression_returns_set(as_node(entry)) && !has_window_call(entry) &&
        get_sortgroupref_clause_noerr(entry->ressortgroupref, clauses) == nullptr) {
      continue;
    }
    entry->resno = static_cast<AttrNumber>(list_length(query->targetList) + 1);
    query->targetList = lappend(query->targetList, entry);
  }
}

// The stage's rows, with a NULL in the place of a window stage's numbers, and then the framed
// calls.
Query* partitions_query(Query* rows, const Windows& how) {
  add_output(rows, makeNullConst(INT8OID, -1, InvalidOid));
  for (const auto& [call, frame] : how.framed) add_window_call(rows, call, frame, how.ordering);
  return rows;
}

}  // namespace

const WindowClause* window_of(const Query* query, const WindowFunc* call) {
  for (const WindowClause* window : each<WindowClause>(query->windowClause)) {
    if (window->winref == call->winref) return window;
  }
  elog(ERROR, "window %u is not defined", call->winref);
}

bool sort_alike(const WindowClause* one, const WindowClause* other) {
  return equal(one->partitionClause, other->partitionClause) &&
         equal(one->orderClause, other->orderClause);
}

bool covers_partition(const WindowClause* window) {
  const auto has = [&](int option) { return (window->frameOptions & option) != 0; };
  const bool all_are_peers = window->orderClause == NIL && !has(FRAMEOPTION_ROWS);
  return !has(FRAMEOPTION_EXCLUSION) &&
         (has(FRAMEOPTION_START_UNBOUNDED_PRECEDING) ||
          (all_are_peers && has(FRAMEOPTION_START_CURRENT_ROW))) &&
         (has(FRAMEOPTION_END_UNBOUNDED_FOLLOWING) ||
          (all_are_peers && has(FRAMEOPTION_END_CURRENT_ROW)));
}

bool can_be_joined(const Query* query, const WindowFunc* call) {
  const WindowClause* window = window_of(query, call);
  if (!call->winagg || !covers_partition(window) ||
      list_length(window->partitionClause) > most_joined_keys ||
      depends_on_order(as_aggregate(call)) || has_pseudo_type(partition_of(query, window))) {
    return false;
  }
  for (SortGroupClause* clause : each<SortGroupClause>(window->partitionClause)) {
    const Node* key = get_sortgroupclause_expr(clause, query->targetList);
    const OpExpr* equality = as<OpExpr>(make_comparison(key, BTEqualStrategyNumber, key));
    if (equality == nullptr || equality->opno != clause->eqop) return false;
  }
  return true;
}

Aggref* as_aggregate(const WindowFunc* call) {
  return call_aggregate(call->winfnoid, call->args, call->aggfilter, call->inputcollid,
                        call->wintype);
}

void add_window_call(Query* query, const WindowFunc* call, const WindowClause* frame,
                     const Ordering& ordering) {
  WindowClause* window = copy(frame);
  window->partitionClause = sort_clauses(query, ordering.partition);
  window->orderClause = sort_clauses(query, ordering.order);
  window->name = window->refname = nullptr;
  window->copiedOrder = false;
  WindowFunc* own = copy(call);
  for (const WindowClause* other : each<WindowClause>(query->windowClause)) {
    window->winref = other->winref;
    if (equal(window, other)) return own->winref = other->winref, void(add_output(query, own));
  }
  query->windowClause = lappend(query->windowClause, window);
  own->winref = window->winref = list_length(query->windowClause);
  add_output(query, own);
}

// The rows of `input`, each followed by these aggregates of its partition in `all`.
InputId Compiler::join_partitions(InputId input, InputId all, const Columns& keys,
                                  const List* aggregates) {
  Query* groups = make_select();
  add_from(groups, program_.leaf_for(all));
  for (const int key : keys)
    add_group_key(groups,
                  add_output(groups, column_of(groups, 1, static_cast<AttrNumber>(key + 1))));
  for (const Aggref* call : each<Aggref>(aggregates)) add_output(groups, copy(call));
  const InputId grouped = stage_for(groups);

  Vector<Query*> branches;
  for (uint32 nulls = 0; nulls < 1U << keys.size(); ++nulls) {
    Query* branch = select_all(program_.leaf_for(input));
    const Query* rows = copy(branch);
    add_from(branch, program_.leaf_for(grouped));
    bool can_have_rows = true;
    for (size_t i = 0; i < keys.size(); ++i) {
      const Var* own = column_of(branch, 1, static_cast<AttrNumber>(keys[i] + 1));
      const Var* group = column_of(branch, 2, static_cast<AttrNumber>(i + 1));
      const bool is_null = (nulls >> i & 1) != 0;
      can_have_rows &= !is_null || !is_never_null(program_, rows, as_node(own));
      add_condition(branch, is_null ? all_of(list_of(make_null_test(own, IS_NULL),
                                                     make_null_test(group, IS_NULL)))
                                    : make_comparison(own, BTEqualStrategyNumber, group));
    }
    for (int i = 1; i <= list_length(aggregates); ++i)
      add_output(branch, column_of(branch, 2, static_cast<AttrNumber>(keys.size() + i)));
    if (can_have_rows) branches.push_back(branch);
  }
  return add_linear(branches);
}

Query* Compiler::lower_windows(Query* query) {
  for (const WindowClause* window : each<WindowClause>(query->windowClause)) {
    const List* keys = list_concat(partition_of(query, window),
                                   get_sortgrouplist_exprs(window->orderClause, query->targetList));
    if (expression_returns_set(as_node(keys)) ||
        has_sublink(list_of(window->startOffset, window->endOffset))) {
      push_from_down(query, NIL);
      lower_subqueries(query);
      return floor(query, "a window's key returns a set, or its frame has a subquery");
    }
  }

  const Query* stated = copy(query);
  const List* calls = next_calls(stated);
  const WindowClause* window = window_of(stated, nth<WindowFunc>(calls, 0));
  const bool joins = can_be_joined(stated, nth<WindowFunc>(calls, 0));
  Query* rows = rows_of(query);
  Ordering ordering{order_keys(stated, window->partitionClause),
                    order_keys(stated, joins ? NIL : window->orderClause)};
  for (Vector<OrderKey>* keys : {&ordering.partition, &ordering.order}) {
    for (OrderKey& key : *keys)
      key.column = find_or_add_output(rows, nth<TargetEntry>(stated->targetList, key.column)->expr);
  }

  // A trial shows what the stage can do, and adds the arguments to its input.
  bool is_ordered = !joins && can_be_indexed(output_columns(rows), ordering);
  WindowCalls trial(copy(rows), ordering);
  for (const WindowFunc* call : each<WindowFunc>(calls))
    is_ordered = is_ordered && !has_pseudo_type(lcons(as_node(call), list_copy(call->args))) &&
                 trial.result_of(call, window_of(stated, call)) != nullptr;
  const auto describe = [&](WindowCalls& stage) {
    List* results = NIL;
    for (const WindowFunc* call : each<WindowFunc>(calls)) {
      const WindowClause* own = window_of(stated, call);
      results = lappend(results, is_ordered ? stage.result_of(call, own) : stage.framed(call, own));
    }
    return results;
  };
  WindowCalls first(rows, ordering);
  describe(first);
  drop_windows_of(query, calls);
  const List* outputs = read_through(rows, query->targetList, calls);
  if (rows->targetList == NIL) add_output(rows, makeBoolConst(true, false));
  WindowCalls stage(rows, ordering, first.how.running.size());
  List* results = describe(stage);

  const int width = list_length(rows->targetList);
  InputId result = stage.how.input = stage_for(rows);
  if (joins) {
    List* aggregates = NIL;
    for (const Windows::Framed& framed : stage.how.framed)
      aggregates = lappend(aggregates, as_aggregate(framed.call));
    result = join_partitions(result, result, columns_of(ordering.partition), aggregates);
    for (Var* column : each<Var>(results)) --column->varattno;  // there are no numbers before them
  } else if (is_ordered) {
    result = add_stage(window_stage(program_, stage.how));
  } else {
    Query* partitions = partitions_query(select_from(result, width), stage.how);
    const List* windows = partitions->windowClause;
    List* key = list_union(NIL, partition_of(partitions, nth<WindowClause>(windows, 0)));
    keyed(partitions, key, false,
          key != NIL ? "a window call reads its whole partition, which is recomputed"
                     : "a window call reads all the rows");
    result = program_.view();
  }

  read_only(query, program_.leaf_for(result));
  query->targetList = as<List>(replace_nodes(outputs, [&](Node* node, int depth) -> Node* {
    for (int i = 0; depth == 0 && IsA(node, WindowFunc) && i < list_length(calls); ++i) {
      if (equal(node, list_nth(calls, i))) return copy(nth<Node>(results, i));
    }
    return nullptr;
  }));
  return lower(query);
}

}  // namespace livemv
