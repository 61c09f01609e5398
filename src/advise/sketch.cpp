// Sketches the views for one block. What a condition tests becomes a grouping key, so that the view
// serves any constant, and an aggregate becomes the parts from which it rolls up:
//     SELECT t.plan, avg(total) FROM orders o JOIN tenants t ON t.id = o.tenant_id
//     WHERE status = 'paid' AND placed_at >= $1 GROUP BY 1
//   with the join:  keys t.plan, status, date_trunc('day', placed_at);  sum(total), count(*)
//   orders alone:   keys tenant_id, status, date_trunc('day', placed_at);  the same aggregates
// A view of one table saves less, but is cheaper to maintain and merges with more of the others.
#include "advise/sketch.hpp"

#include "advise/estimate.hpp"
#include "analysis/effects.hpp"
#include "analysis/keys.hpp"
#include "analysis/weighting.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"

namespace livemv::advise {
namespace {

// A range on a column with more values than this is stored as its outcome.
constexpr double max_range_values = 32;

// Whether a stored value of it would be right for every execution of the statement.
bool is_fixed(const void* expr) {
  if (has_sublink(expr) || has_outer_reference(expr) || has_aggregate(expr) ||
      any_node(expr, [](Node* node, int) { return IsA(node, Param); })) {
    return false;
  }
  const Effects effects = find_effects(as_node(expr));
  return effects.unstable == nullptr && !effects.refusal;
}

// Whether a condition may be what keeps this from failing: WHERE qty <> 0, for sum(total / qty).
bool may_need_guard(const void* tree) {
  return !find_effects(as_node(tree)).functions.empty() || any_node(tree, [](Node* node, int) {
    if (const auto* operation = as<OpExpr>(node)) {
      const std::string_view name = get_opname(operation->opno);
      return (name == "/" || name == "%" || name == "^") && !IsA(llast(operation->args), Const);
    }
    const auto* call = as<FuncExpr>(node);
    if (call == nullptr) return IsA(node, CoerceViaIO) || IsA(node, CoerceToDomain);
    const bool on_time = is_time(call->funcresulttype) ||
                         (call->args != NIL && is_time(exprType(as_node(llast(call->args)))));
    const bool widens = call->funcformat == COERCE_IMPLICIT_CAST;
    return may_raise(call) && (!on_time || call->funcid == F_TO_DATE) && !widens;
  });
}

Node* day_of(const Node* time) {
  const Oid type = exprType(time);
  Const* unit =
      makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum("day"), false, false);
  const Oid function =
      type == TIMESTAMPOID ? F_DATE_TRUNC_TEXT_TIMESTAMP : F_DATE_TRUNC_TEXT_TIMESTAMPTZ;
  return as_node(makeFuncExpr(function, type, list_of(unit, time), InvalidOid,
                              DEFAULT_COLLATION_OID, COERCE_EXPLICIT_CALL));
}

// In a copy, table i becomes numbers[i].
List* moved(const List* expressions, const Vector<int>& numbers) {
  return as<List>(replace_nodes(expressions, [&](Node* node, int) -> Node* {
    if (!IsA(node, Var)) return nullptr;
    Var* column = copy(cast<Var>(node));
    column->varno = numbers[column->varno];
    clear_marks(column);
    return as_node(column);
  }));
}

class Sketcher {
 public:
  // The view reads the tables in `inside`: all of the block's, or one that is never null-extended.
  Sketcher(const Block& block, Relids inside, bool exact)
      : block_(block), inside_(inside), exact_(exact) {}

  std::optional<Sketch> run(Oid role) {
    const Query* query = block_.query;
    aggregates_ = list_of(count_rows());
    const bool is_whole = bms_equal(inside_, block_.from->all_tables());
    JoinGroup* from = is_whole ? joins() : one_table();
    if (from == nullptr) return std::nullopt;
    const List* groups =
        block_.grouped ? block_.keys : clause_expressions(query->distinctClause, query);
    for (Node* key : each<Node>(groups)) add_keys(key);
    add_aggregates(list_of(query->targetList, block_.having));
    if ((!exact_ || !is_whole) && may_need_guard(list_of(keys_, aggregates_))) return std::nullopt;
    return renumbered(from, role);
  }

 private:
  bool reads_inside(const void* expr) const { return bms_overlap(tables_of(expr), inside_); }

  bool can_store(const void* expr) const {
    return bms_is_subset(tables_of(expr), inside_) && is_fixed(expr);
  }

  // Null if an outer join's condition varies.
  JoinGroup* joins() {
    JoinGroup* from = block_.from->clone();
    for (Node* condition : each<Node>(std::exchange(from->conditions, NIL))) {
      const bool is_join = as_comparison(condition) && bms_num_members(tables_of(condition)) > 1;
      if ((is_join || exact_) && can_store(condition)) {
        List*& list = is_join ? from->conditions : filters_;
        list = lappend(list, condition);
      } else {
        lift(condition);
      }
    }
    bool fixed = true;
    from->for_each_clause([&](List*& clause) { fixed = fixed && is_fixed(clause); });
    return fixed ? from : nullptr;
  }

  JoinGroup* one_table() {
    block_.from->for_each_clause([&](List*& clause) {
      for (Node* condition : each<Node>(clause)) lift(condition);
    });
    return create<JoinGroup>(inside_);
  }

  // The largest parts of an expression that can be stored.
  List* parts_of(const void* expr) const {
    check_stack_depth();
    if (expr == nullptr || !reads_inside(expr)) return NIL;
    if (is_value(expr) && can_store(expr) && !expression_returns_set(as_node(expr)) &&
        !any_node(expr, [](Node* node, int) { return IsA(node, CaseTestExpr); })) {
      return list_of(unlabelled(expr));
    }
    if (IsA(expr, CaseExpr) && can_store(expr)) return list_of(expr);
    List* parts = NIL;
    const auto add = [&](Node* child) {
      return parts = list_concat(parts, parts_of(child)), false;
    };
    if (IsA(expr, SubLink)) {
      for (Node* column : each<Node>(columns_read(expr))) add(column);
    } else {
      walk_children(expr, add);
    }
    return parts;
  }

  void add_keys(const void* expr) { keys_ = list_concat_unique(keys_, parts_of(expr)); }

  bool has_few_values(const Node* expr) const {
    const auto* column = as<Var>(unlabelled(expr));
    return column != nullptr &&
           distinct_values(rte_at(block_.query, column->varno), column) <= max_range_values;
  }

  // Adds the keys from which a condition can be decided.
  void lift(const Node* condition) {
    check_stack_depth();
    if (const auto* logic = as<BoolExpr>(condition)) {
      for (Node* operand : each<Node>(logic->args)) lift(operand);
      return;
    }
    std::optional<Comparison> test = as_comparison(condition);
    if (!test) test = as_array_comparison(condition);
    if (!test || reads_inside(test->left) == reads_inside(test->right)) {
      add_keys(condition);
      return;
    }
    const Node* tested = reads_inside(test->left) ? test->left : test->right;
    const Oid type = exprType(tested);
    const bool is_equality = test->strategy == BTEqualStrategyNumber;
    if (!is_equality && type != DATEOID && is_time(type) && IsA(tested, Var)) {
      add_keys(day_of(tested));
    } else {
      add_keys(is_equality || is_time(type) || has_few_values(tested) ? tested : condition);
    }
  }

  bool is_never_null(const Node* expr) const {
    const auto* column = as<Var>(expr);
    if (column == nullptr || !bms_is_member(column->varno, block_.from->tables)) return false;
    const RangeTblEntry* table = rte_at(block_.query, column->varno);
    return column->varattno > 0 && is_not_null(table->relid, table->inh, column->varattno);
  }

  void add_aggregates(const void* tree) {
    any_node(tree, [&](Node* node, int depth) {
      const auto* call = as<Aggref>(node);
      if (call != nullptr && depth == 0 && call->agglevelsup == 0) add_aggregate(copy(call));
      return false;
    });
  }

  void add_aggregate(Aggref* call) {
    check_stack_depth();
    if (call->aggfilter != nullptr && !can_store(call->aggfilter))
      lift(as_node(std::exchange(call->aggfilter, nullptr)));
    if (!can_store(list_of(call->args, call->aggdirectargs))) {
      add_varying(call);
    } else if (call->aggdistinct != NIL && !exact_ && !algebra_of(call)) {
      add_keys(call->args);
      if (call->aggfilter != nullptr) lift(as_node(call->aggfilter));
    } else if (const Expr* parts = algebra_of(call) ? nullptr : decompose(call)) {
      add_aggregates(parts);
    } else {
      const auto not_null = [&](Node* expr) { return is_never_null(expr); };
      aggregates_ = list_append_unique(aggregates_, simplest_call(call, not_null));
    }
  }

  // sum(CASE WHEN status = $1 THEN total * $2 END) needs the key status, and sum(total).
  void add_varying(const Aggref* call) {
    Node* argument = call->aggdistinct == NIL ? sole_argument(call) : nullptr;
    if (argument == nullptr) {
      add_keys(call->args);
    } else if (const auto* choice = as<CaseExpr>(argument)) {
      add_keys(choice->arg);
      for (const CaseWhen* arm : each<CaseWhen>(choice->args)) {
        lift(as_node(arm->expr));
        add_operands(call, arm->result);
      }
      add_operands(call, choice->defresult);
    } else {
      add_operands(call, argument);
    }
  }

  void add_operands(const Aggref* call, const void* argument) {
    for (Node* part : each<Node>(parts_of(argument))) {
      if (exprType(part) == exprType(sole_argument(call))) {
        add_aggregate(with_argument(call, part));
      } else {
        add_keys(part);
      }
    }
  }

  Sketch renumbered(JoinGroup* from, Oid role) const {
    List* tables = NIL;
    Vector<int> numbers(list_length(block_.query->rtable) + 1);
    for (int table = -1; (table = bms_next_member(inside_, table)) >= 0;) {
      const RangeTblEntry* entry = rte_at(block_.query, table);
      tables = lappend(tables, relation_entry(entry->relid, entry->inh));
      numbers[table] = list_length(tables);
    }
    from->for_each([&](JoinGroup& group) {
      Relids old = std::exchange(group.tables, nullptr);
      for (int table = -1; (table = bms_next_member(old, table)) >= 0;)
        group.tables = bms_add_member(group.tables, numbers[table]);
      group.conditions = moved(group.conditions, numbers);
    });
    return {
        tables, from, moved(filters_, numbers), moved(keys_, numbers), moved(aggregates_, numbers),
        role};
  }

  const Block& block_;
  Relids inside_;
  bool exact_;
  List* filters_ = NIL;
  List* keys_ = NIL;
  List* aggregates_ = NIL;
};

bool is_table(const Query* level, int table) {
  return rte_at(level, table)->rtekind == RTE_RELATION;
}

bool joins_only_tables(const Block& block) {
  bool result = true;
  block.from->for_each([&](JoinGroup& group) {
    result = result && group.full.empty();
    for (int table = -1; (table = bms_next_member(group.tables, table)) >= 0;)
      result = result && is_table(block.query, table);
  });
  return result;
}

// The n-th use of a relation in the guest is its n-th use in the host.
std::optional<Vector<int>> pair_tables(const Sketch& host, const Sketch& guest) {
  Vector<int> numbers(1);
  for (const RangeTblEntry* entry : each<RangeTblEntry>(guest.tables)) {
    int number = 1;
    for (const RangeTblEntry* other : each<RangeTblEntry>(host.tables)) {
      if (other->relid == entry->relid && other->inh == entry->inh &&
          std::ranges::count(numbers, number) == 0) {
        break;
      }
      ++number;
    }
    if (number > list_length(host.tables)) return std::nullopt;
    numbers.push_back(number);
  }
  return numbers;
}

}  // namespace

List* columns_read(const void* tree) {
  List* columns = NIL;
  any_node(list_of(tree), [&](Node* node, int depth) {
    if (IsA(node, Var) && std::cmp_equal(cast<Var>(node)->varlevelsup, depth)) {
      Var* column = copy(cast<Var>(node));
      column->varlevelsup = 0;
      columns = list_append_unique(columns, column);
    }
    return false;
  });
  return columns;
}

Sketches sketches_of(Query* level, Oid role) {
  Sketches result;
  if (!level->hasAggs && level->groupClause == NIL &&
      (level->distinctClause == NIL || level->hasDistinctOn)) {
    return result;
  }
  const Block* block = make_block(level);
  if (block == nullptr) {
    result.problem = "it reads no table, calls a volatile function or is lateral across a join";
    return result;
  }
  const auto add = [&](Relids inside, bool exact) {
    if (const std::optional<Sketch> sketch = Sketcher(*block, inside, exact).run(role))
      (exact ? result.exact : result.general).push_back(*sketch);
  };
  Relids all = block->from->all_tables();
  if (joins_only_tables(*block)) {
    add(all, false);
    add(all, true);
  }
  for (int table = -1; (table = bms_next_member(block->from->tables, table)) >= 0;) {
    if (bms_num_members(all) > 1 && is_table(level, table)) add(bms_make_singleton(table), false);
  }
  if (result.general.empty() && result.exact.empty())
    result.problem = joins_only_tables(*block)
                         ? "the condition of an outer join varies between executions"
                         : "it aggregates a subquery, a function or a full join, and not tables";
  return result;
}

std::optional<Sketch> merge(const Sketch& host, const Sketch& guest) {
  const std::optional<Vector<int>> numbers = pair_tables(host, guest);
  if (!numbers) return std::nullopt;
  const List* filters = moved(guest.filters, *numbers);
  const List* keys = moved(guest.keys, *numbers);
  const List* aggregates = moved(guest.aggregates, *numbers);
  if (list_difference(filters, host.filters) != NIL ||
      list_difference(host.filters, filters) != NIL)
    return std::nullopt;
  if (host.role != guest.role &&
      !find_effects(as_node(list_of(keys, aggregates))).functions.empty())
    return std::nullopt;
  Sketch merged = host;
  merged.keys = list_union(host.keys, keys);
  merged.aggregates = list_union(host.aggregates, aggregates);
  return merged;
}

}  // namespace livemv::advise
