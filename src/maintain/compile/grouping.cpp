// GROUP BY becomes a stage for each grouping set, and the rest of the block reads their union.
//
//   SELECT upper(a), avg(x) + 1 FROM t GROUP BY ROLLUP (a) HAVING count(*) > 1
//
//   by_a   SELECT a, sum(x), count(x), count(*) FROM t GROUP BY a
//   total  SELECT sum(x), count(x), count(*) FROM t
//   both   SELECT a, s, c, n FROM by_a UNION ALL SELECT NULL, s, c, n FROM total
//          SELECT upper(a), s / c + 1 FROM both WHERE n > 1
#include "analysis/aggregate/sketches.hpp"
#include "maintain/compile/compiler.hpp"
#include "pg/expressions.hpp"

namespace livemv {
namespace {

Node* decomposed(const void* expr) {
  check_stack_depth();
  return replace_nodes(expr, [](Node* node, int depth) -> Node* {
    const Aggref* call = depth == 0 ? as<Aggref>(node) : nullptr;
    if (call == nullptr) return nullptr;
    const Expr* parts = algebra_of(call) ? nullptr : decompose(call);
    return parts != nullptr ? decomposed(parts) : node;
  });
}

// Rewrites what stands above the grouping to read `outputs`, which it fills: the keys first, then
// aggregates, GROUPING calls, and columns that a grouped primary key determines.
class AboveGrouping {
 public:
  explicit AboveGrouping(Query* query) : outputs_(rows_of(query)) {
    for (SortGroupClause* clause : each<SortGroupClause>(query->groupClause)) {
      const TargetEntry* key = get_sortgroupclause_tle(clause, query->targetList);
      add_output(outputs_, key->expr, key->resname ? key->resname : "?column?")->ressortgroupref =
          key->ressortgroupref;
    }
    keys_ = list_copy(outputs_->targetList);
  }

  Query* outputs() const { return outputs_; }

  Node* rewrite(const void* expr) {
    return replace_nodes(decomposed(expr), [this](Node* node, int depth) -> Node* {
      if (const Var* var = as<Var>(node)) {
        return static_cast<int>(var->varlevelsup) == depth ? read_as_output(outputs_, var, depth)
                                                           : nullptr;
      }
      if (depth > 0 || IsA(node, Const)) return nullptr;
      if (auto* entry = as<TargetEntry>(node)) return rewrite_key(entry);
      const bool is_output = IsA(node, Aggref) || IsA(node, GroupingFunc) ||
                             tlist_member(as_expr(node), keys_) != nullptr;
      return is_output ? read_as_output(outputs_, node, 0) : nullptr;
    });
  }

 private:
  // A constant is a key only where GROUP BY names it.
  Node* rewrite_key(TargetEntry* entry) const {
    for (TargetEntry* key : each<TargetEntry>(keys_)) {
      if (entry->ressortgroupref != key->ressortgroupref) continue;
      entry->expr = as_expr(makeVarFromTargetEntry(1, key));
      return as_node(entry);
    }
    return nullptr;
  }

  Query* outputs_;
  List* keys_;
};

Expr* grouping_value(const GroupingFunc* call, const List* set) {
  int32 bits = 0;
  for (const int ref : each<int>(call->refs)) bits = bits * 2 + (list_member_int(set, ref) ? 0 : 1);
  return as_expr(makeConst(INT4OID, -1, InvalidOid, 4, Int32GetDatum(bits), false, true));
}

// Each grouping set is a list of sort references.
List* grouping_sets(Query* query) {
  if (query->groupingSets != NIL) {
    return expand_grouping_sets(query->groupingSets, query->groupDistinct, -1);
  }
  List* set = NIL;
  for (const SortGroupClause* clause : each<SortGroupClause>(query->groupClause)) {
    set = lappend_int(set, static_cast<int>(clause->tleSortGroupRef));
  }
  return list_of(set);
}

int count_keys(const Query* grouped) {
  int count = 0;
  for (const TargetEntry* output : each<TargetEntry>(grouped->targetList)) {
    count += IsA(output->expr, Aggref) ? 0 : 1;
  }
  return count;
}

List* leading_expressions(const Query* query, int count) {
  return list_truncate(get_tlist_exprs(query->targetList, false), count);
}

}  // namespace

void Compiler::read_groups(Query* query) {
  AboveGrouping above(query);
  query->targetList = as<List>(above.rewrite(query->targetList));
  Node* having = above.rewrite(query->havingQual);
  Query* wanted = above.outputs();
  // A key that returns a set multiplies the rows of every grouping set, whether or not it is in it.
  List* keys = leading_expressions(wanted, list_length(query->groupClause));
  if (query->groupingSets != NIL && expression_returns_set(as_node(keys))) {
    push_from_down(wanted, keys);
  }

  Vector<Query*> branches;
  for (const List* set : each<List>(grouping_sets(query))) {
    const auto is_absent = [&](const TargetEntry* output) {
      return output->ressortgroupref != 0 &&
             !list_member_int(set, static_cast<int>(output->ressortgroupref));
    };
    // Its outputs are the set's keys, the columns that they determine, and the aggregates.
    Query* grouped = rows_of(wanted);
    Columns position(list_length(wanted->targetList));
    int key_count = 0;
    for (const bool aggregates : {false, true}) {
      for (const TargetEntry* output : each<TargetEntry>(wanted->targetList)) {
        if (IsA(output->expr, Aggref) != aggregates || IsA(output->expr, GroupingFunc) ||
            is_absent(output)) {
          continue;
        }
        position[output->resno - 1] =
            add_output(grouped, copy(output->expr), output->resname)->resno;
        key_count += output->ressortgroupref != 0 ? 1 : 0;
      }
    }
    group_by_outputs(grouped, key_count);

    Query* branch = make_select();
    add_from(branch, program_.leaf_for(group_stage(grouped)));
    for (const TargetEntry* output : each<TargetEntry>(wanted->targetList)) {
      const GroupingFunc* call = as<GroupingFunc>(output->expr);
      const auto attno = static_cast<AttrNumber>(position[output->resno - 1]);
      add_output(branch, call != nullptr     ? grouping_value(call, set)
                         : is_absent(output) ? as_expr(make_null_like(output->expr))
                                             : as_expr(column_of(branch, 1, attno)));
    }
    branches.push_back(branch);
  }

  if (branches.size() == 1) {
    const auto through_branch = [&](const void* expr) {
      return replace_nodes(expr, [&](Node* node, int depth) -> Node* {
        const Var* var = as<Var>(node);
        if (var == nullptr || static_cast<int>(var->varlevelsup) != depth) return nullptr;
        Node* output =
            as_node(copy(nth<TargetEntry>(branches[0]->targetList, var->varattno - 1)->expr));
        IncrementVarSublevelsUp(output, depth, 0);
        return output;
      });
    };
    query->targetList = as<List>(through_branch(query->targetList));
    having = through_branch(having);
    read_only(query, rte_at(branches[0], 1));
  } else {
    read_only(query, program_.leaf_for(add_linear(branches)));
  }
  add_condition(query, having);
  query->groupClause = query->groupingSets = NIL;
  query->havingQual = nullptr;
  query->hasAggs = query->groupDistinct = false;
}

// `grouped` has its keys, the columns that they determine, and bare aggregates, in that order.
InputId Compiler::group_stage(Query* grouped, bool spelled_by_first) {
  const int grouped_by = list_length(grouped->groupClause);
  const int key_count = count_keys(grouped);

  Algebraic how{0, key_count, {}, spelled_by_first};
  const Aggref* holistic = nullptr;
  for (const TargetEntry* output : each<TargetEntry>(grouped->targetList)) {
    const Aggref* call = as<Aggref>(output->expr);
    if (call == nullptr) continue;
    const std::optional<Algebra> sketch = sketch_algebra(call);
    if (const std::optional<Algebra> algebra = sketch ? sketch : algebra_of(call)) {
      how.aggregates.push_back(*algebra);
    } else {
      holistic = call;
    }
  }

  if (holistic != nullptr) {
    if (const std::optional<InputId> stage = two_level_stage(grouped)) return *stage;
    push_from_down(grouped, leading_expressions(grouped, key_count));
    lower_subqueries(grouped);
    keyed(grouped, leading_expressions(grouped, grouped_by), true,
          psprintf("%s has no algebra here, so a group that changes is recomputed",
                   get_func_name(holistic->aggfnoid)));
    return program_.view();
  }

  Query* rows = rows_of(grouped);
  for (int i = 0; i < key_count; ++i) {
    const auto* key = nth<TargetEntry>(grouped->targetList, i);
    add_output(rows, key->expr, key->resname);
  }
  for (const Algebra& algebra : how.aggregates) add_output(rows, algebra.lift);
  how.input = stage_for(rows);
  return add_stage(algebraic_stage(program_, how));
}

}  // namespace livemv
