// Sketches the views for one block. What a condition tests becomes a grouping key, so that the view
// serves any constant, and an aggregate becomes the parts from which it rolls up:
//     SELECT t.plan, avg(total) FROM orders o JOIN tenants t ON t.id = o.tenant_id
//     WHERE status = 'paid' AND placed_at >= $1 GROUP BY 1
//   with the join:  keys t.plan, status, date_trunc('day', placed_at);  sum(total), count(*)
//   orders alone:   keys tenant_id, status, date_trunc('day', placed_at);  the same aggregates
// A view of fewer tables saves less, but is cheaper to maintain and merges with more of the others.
#include "advise/lift.hpp"

#include "advise/estimate.hpp"
#include "advise/guards.hpp"
#include "analysis/aggregate/calls.hpp"
#include "analysis/aggregate/weighting.hpp"
#include "analysis/definition/effects.hpp"
#include "analysis/proof/keys.hpp"
#include "analysis/time/buckets.hpp"
#include "pg/catalogs.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"

namespace livemv::advise {
namespace {

// Of a wider join, only the whole and each table alone are sketched.
constexpr size_t max_tables_to_combine = 5;

// How much of a block a view keeps as it is written. Each serves fewer queries than the one before.
enum class Keep { nothing, distinct_aggregates, last_time, conditions };

// Whether a stored value of it would be right for every execution of the statement.
bool is_fixed(const void* expr) {
  if (has_sublink(expr) || has_outer_reference(expr) || has_aggregate(expr) ||
      any_node(expr, [](Node* node, int) { return IsA(node, Param); })) {
    return false;
  }
  const Effects effects = find_effects(as_node(expr));
  return effects.unstable == nullptr && !effects.refusal &&
         !contain_volatile_functions(as_node(expr));
}

// The bucket by which to group a time. It is the day, unless the bound names a unit, as
// date_trunc('month', now()) does.
Node* bucket_for(const Node* time, const Node* bound) {
  const auto* call = as<FuncExpr>(bound);
  const bool has_unit = call != nullptr &&
                        (call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMP ||
                         call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ) &&
                        IsA(linitial(call->args), Const) && !nth<Const>(call->args, 0)->constisnull;
  return truncated(time, has_unit ? text_of(nth<Const>(call->args, 0)) : "day");
}

// The column in  t >= X  or  t > X, or null.
const Node* time_since(const Node* condition) {
  const std::optional<Comparison> test = as_comparison(condition);
  if (!test || !test->is_bound()) return nullptr;
  const bool is_greater = test->strategy > BTEqualStrategyNumber;
  const Node* time = is_greater ? test->left : test->right;
  const bool is_bound = IsA(unlabelled(time), Var) && is_time(exprType(time)) &&
                        !has_outer_reference(time) &&
                        bms_is_empty(tables_of(is_greater ? test->right : test->left));
  return is_bound ? time : nullptr;
}

Aggref* latest(const Node* time) {
  const Oid type = exprType(time);
  const Oid max = type == DATEOID        ? F_MAX_DATE
                  : type == TIMESTAMPOID ? F_MAX_TIMESTAMP
                                         : F_MAX_TIMESTAMPTZ;
  return call_aggregate(max, list_of(time), nullptr, InvalidOid, type);
}

// Whether the block only asks which keys have a row since some time. A view with the latest time of
// each key can answer that.
bool asks_who_since(const Block& block) {
  int bounds = 0;
  for (const Node* condition : each<Node>(block.from->conditions))
    bounds += time_since(condition) != nullptr ? 1 : 0;
  return bounds == 1 &&
         !any_node(list_of(block.query->targetList, block.having), [](Node* node, int) {
           return IsA(node, Aggref) && cast<Aggref>(node)->aggdistinct == NIL;
         });
}

// What the table's row-level policies for SELECT test, whichever role they are for.
List* policies_of(const Query* level, int table) {
  const Oid relid = rte_at(level, table)->relid;
  List* policies = NIL;
  if (!require_relation(relid).relrowsecurity) return policies;
  scan_catalog(PolicyRelationId, PolicyPolrelidPolnameIndexId, {{Anum_pg_policy_polrelid, relid}},
               [&](HeapTuple row, TupleDesc columns) {
                 const char command = form_of<FormData_pg_policy>(row)->polcmd;
                 bool is_null = false;
                 const Datum tree = heap_getattr(row, Anum_pg_policy_polqual, columns, &is_null);
                 if (!is_null && (command == '*' || command == ACL_SELECT_CHR))
                   policies = lappend(policies, stringToNode(TextDatumGetCString(tree)));
               });
  ChangeVarNodes(as_node(policies), 1, table, 0);
  return policies;
}

class Sketcher {
 public:
  // The view reads the tables in `inside`: all of the block's, some that are inner-joined, or one.
  Sketcher(const Block& block, const Statement& statement, Relids inside, Keep keep)
      : block_(block), statement_(statement), inside_(inside), keep_(keep) {}

  std::optional<Sketch> run() {
    aggregates_ = list_of(count_rows());
    JoinGroup* from = joins();
    if (from == nullptr) return std::nullopt;
    for (int table = -1; (table = bms_next_member(inside_, table)) >= 0;) {
      for (Node* policy : each<Node>(policies_of(block_.query, table))) lift(policy);
    }
    for (Node* key : each<Node>(groups())) add_keys(key);
    add_aggregates(list_of(block_.query->targetList, block_.having));
    if (keep_ != Keep::conditions && !keep_guards()) return std::nullopt;
    return renumbered(from);
  }

 private:
  bool reads_inside(const void* expr) const { return bms_overlap(tables_of(expr), inside_); }

  bool can_store(const void* expr) const {
    const auto is_assumed = [&](Node* node, int) {
      return list_member(statement_.assumed_bounds, node);
    };
    return bms_is_subset(tables_of(expr), inside_) && is_fixed(expr) && !any_node(expr, is_assumed);
  }

  // A constant in a statement that had parameters may be only a guess.
  bool can_filter_by(const Node* condition) const {
    const auto is_guess = [&](Node* node, int) {
      return statement_.is_normalized && IsA(node, Const) &&
             (is_time(exprType(node)) || statement_.guess.assumed != NIL);
    };
    return can_store(condition) && !any_node(condition, is_guess);
  }

  List* groups() const {
    const Query* query = block_.query;
    if (block_.grouped) return block_.keys;
    if (query->distinctClause != NIL) return clause_expressions(query->distinctClause, query);
    return get_tlist_exprs(query->targetList, false);
  }

  void lift_all(const List* conditions) {
    for (Node* condition : each<Node>(conditions)) lift(condition);
    lifted_ = list_concat(lifted_, conditions);
  }

  // Null if an outer join's condition varies, or if a part of the join is not connected.
  JoinGroup* joins() {
    const bool is_whole = bms_equal(inside_, block_.from->all_tables());
    JoinGroup* from = is_whole ? block_.from->clone() : create<JoinGroup>(inside_);
    from->conditions = NIL;
    for (Node* condition : each<Node>(block_.from->conditions)) {
      if (as_comparison(condition) && bms_num_members(tables_of(condition)) > 1 &&
          can_store(condition)) {
        from->conditions = lappend(from->conditions, condition);
      } else if (keep_ == Keep::conditions && can_filter_by(condition)) {
        filters_ = lappend(filters_, condition);
      } else if (const Node* time = keep_ == Keep::last_time ? time_since(condition) : nullptr) {
        aggregates_ = list_append_unique(aggregates_, latest(time));
      } else {
        lift_all(list_of(condition));
      }
    }
    if (!is_whole) {
      block_.from->for_each_clause([&](List*& clause) {
        if (clause != block_.from->conditions) lift_all(clause);
      });
      return list_length(from->conditions) + 1 >= bms_num_members(inside_) ? from : nullptr;
    }
    bool fixed = true;
    from->for_each_clause([&](List*& clause) { fixed = fixed && is_fixed(clause); });
    return fixed ? from : nullptr;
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
    if (reads_inside(test->right)) std::swap(test->left, test->right);
    const Node* tested = test->left;
    const Oid type = exprType(tested);
    const bool is_equality = test->strategy == BTEqualStrategyNumber;
    if (!is_equality && type != DATEOID && is_time(type) && IsA(unlabelled(tested), Var)) {
      add_keys(bucket_for(tested, test->right));
    } else {
      add_keys(is_equality || is_time(type) || has_few_values(block_.query, tested) ? tested
                                                                                    : condition);
    }
  }

  void add_aggregates(const void* tree) {
    for (const Aggref* call : nodes_in<Aggref>(tree, 0)) {
      if (call->agglevelsup == 0) add_aggregate(copy(call));
    }
  }

  void add_aggregate(Aggref* call) {
    check_stack_depth();
    if (call->aggfilter != nullptr && !can_store(call->aggfilter))
      lift_all(list_of(std::exchange(call->aggfilter, nullptr)));
    if (!can_store(list_of(call->args, call->aggdirectargs))) {
      add_varying(call);
    } else if (call->aggdistinct != NIL && keep_ != Keep::distinct_aggregates &&
               keep_ != Keep::conditions && !algebra_of(call)) {
      add_keys(call->args);
      if (call->aggfilter != nullptr) lift_all(list_of(call->aggfilter));
    } else if (const Expr* parts = roll_up(call, as_expr(call)) ? nullptr : decompose(call)) {
      add_aggregates(parts);
    } else {
      Scope scope{block_.query->rtable, {}, {}};
      const Facts facts(&scope, block_.from->tables, NIL);
      const auto not_null = [&](Node* expr) { return IsA(expr, Var) && facts.not_null(expr); };
      aggregates_ = list_append_unique(aggregates_, simplest_call(call, not_null));
    }
  }

  // sum(CASE WHEN status = $1 THEN total * $2 END) needs the key status, and sum(total).
  void add_varying(const Aggref* call) {
    Node* argument =
        call->aggdistinct == NIL && call->aggdirectargs == NIL ? sole_argument(call) : nullptr;
    if (argument == nullptr) {
      add_keys(call->args);
    } else if (const auto* choice = as<CaseExpr>(argument)) {
      add_keys(choice->arg);
      for (const CaseWhen* arm : each<CaseWhen>(choice->args)) {
        lift_all(list_of(arm->expr));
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

  // A lifted condition that guards an aggregate becomes its FILTER too. False if that cannot be.
  bool keep_guards() {
    for (Aggref* call : each<Aggref>(aggregates_)) {
      List* guards = guards_for(call);
      if (guards == NIL) continue;
      if (!can_filter_by(all_of(guards))) return false;
      if (call->aggfilter != nullptr) guards = lappend(guards, call->aggfilter);
      call->aggfilter = as_expr(all_of(guards));
    }
    for (const Node* key : each<Node>(keys_)) {
      if (guards_for(key) != NIL) return false;
    }
    return true;
  }

  // Leaves out the casts that are known to need no guard.
  List* guards_for(const void* expr) const {
    const Node* unproven = replace_nodes(expr, [&](Node* node, int) {
      return list_member(statement_.guess.sampled_casts, node) ? make_null_like(node) : nullptr;
    });
    return guards_of(unproven, lifted_);
  }

  Sketch renumbered(const JoinGroup* from) const {
    List* tables = NIL;
    Vector<int> numbers(list_length(block_.query->rtable) + 1);
    for (int table = -1; (table = bms_next_member(inside_, table)) >= 0;) {
      const RangeTblEntry* entry = rte_at(block_.query, table);
      tables = lappend(tables, relation_entry(entry->relid, entry->inh));
      numbers[table] = list_length(tables);
    }
    return {.tables = tables,
            .from = moved(*from, numbers),
            .filters = moved(filters_, numbers),
            .groupings = {{moved(keys_, numbers)}},
            .aggregates = moved(aggregates_, numbers),
            .role = statement_.role};
  }

  const Block& block_;
  const Statement& statement_;
  Relids inside_;
  Keep keep_;
  List* lifted_ = NIL;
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

// Each table alone, and each set of inner-joined tables that has the largest of them.
Vector<Relids> parts_of_join(const Block& block) {
  Vector<Relids> parts;
  Vector<int> inner;
  Relids all = block.from->all_tables();
  for (int table = -1; (table = bms_next_member(all, table)) >= 0;) {
    if (bms_num_members(all) == 1 || !is_table(block.query, table)) continue;
    parts.push_back(bms_make_singleton(table));
    if (bms_is_member(table, block.from->tables)) inner.push_back(table);
  }
  if (inner.empty() || inner.size() > max_tables_to_combine) return parts;
  const auto rows = [&](int table) { return table_rows(rte_at(block.query, table)->relid); };
  std::iter_swap(std::ranges::max_element(inner, {}, rows), inner.end() - 1);
  for (unsigned others = 1; others < 1U << (inner.size() - 1); ++others) {
    Relids part = bms_make_singleton(inner.back());
    for (size_t i = 0; i < inner.size(); ++i) {
      if ((others >> i & 1) != 0) part = bms_add_member(part, inner[i]);
    }
    if (!bms_equal(part, all)) parts.push_back(part);
  }
  return parts;
}

}  // namespace

bool is_day(const Node* key) {
  const auto* call = as<FuncExpr>(key);
  return call != nullptr && call->args != NIL &&
         equal(key, truncated(as_node(llast(call->args)), "day"));
}

Sketches sketches_of(Query* level, bool is_test, const Statement& statement) {
  Sketches result;
  const bool groups = level->hasAggs || level->groupClause != NIL;
  const bool ignores_repeats = is_test || level->distinctClause != NIL;
  if (!groups && (!ignores_repeats || level->hasDistinctOn || level->setOperations != nullptr))
    return result;
  const Block* block = make_block(level);
  if (block == nullptr) {
    result.problem = "it reads no table, calls a volatile function or is lateral across a join";
    return result;
  }
  const auto add = [&](Relids inside, Keep keep) {
    if (const std::optional<Sketch> sketch = Sketcher(*block, statement, inside, keep).run())
      (keep == Keep::conditions ? result.exact : result.general).push_back(*sketch);
  };
  if (joins_only_tables(*block)) {
    Relids all = block->from->all_tables();
    add(all, Keep::nothing);
    if (has_distinct_aggregate(list_of(level->targetList, block->having)))
      add(all, Keep::distinct_aggregates);
    if (asks_who_since(*block)) add(all, Keep::last_time);
    add(all, Keep::conditions);
  }
  for (Relids part : parts_of_join(*block)) add(part, Keep::nothing);
  if (!result.general.empty() || !result.exact.empty()) return result;
  result.problem = joins_only_tables(*block)
                       ? "the condition of an outer join varies between executions"
                       : "it aggregates a subquery, a function or a full join, and not tables";
  return result;
}

}  // namespace livemv::advise
