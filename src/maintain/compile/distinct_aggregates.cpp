// A DISTINCT aggregate is a plain one over groups that have its argument as one more key. Each
// argument gets groups of its own, and the other aggregates are rolled up from the first's. Any
// that would not roll up exactly gets the rows themselves, as one more arm.
//
//   SELECT k, count(DISTINCT x), count(DISTINCT y), sum(z) FROM t GROUP BY k
//
//   SELECT k, count(x), count(y), sum(s) FROM (
//     SELECT k, x, NULL AS y, sum(z) AS s FROM t GROUP BY k, x
//     UNION ALL SELECT k, NULL, y, NULL FROM t GROUP BY k, y) GROUP BY k
#include "analysis/aggregate/calls.hpp"
#include "analysis/form/safety.hpp"
#include "maintain/compile/compiler.hpp"
#include "pg/expressions.hpp"

namespace livemv {
namespace {

Aggref* without_distinct(const Aggref* call) {
  Aggref* plain = copy(call);
  plain->aggdistinct = plain->aggorder = NIL;
  for (TargetEntry* argument : each<TargetEntry>(plain->args)) argument->ressortgroupref = 0;
  return plain;
}

// FILTER keeps the argument from the rows on which it would fail.
Expr* argument_of(const Aggref* call) {
  Expr* argument = nth<TargetEntry>(call->args, 0)->expr;
  return may_raise(argument) ? only_when(call->aggfilter, argument) : argument;
}

bool needs_rows(const Aggref* call) {
  const std::optional<Algebra> algebra = algebra_of(call);
  return algebra && (algebra->rounds || roll_up(call, as_expr(make_null_like(call))) == nullptr);
}

// NIL if some aggregate is neither such a one, nor one that has an algebra.
List* distinct_arguments(const Query* grouped) {
  List* arguments = NIL;
  for (const TargetEntry* output : each<TargetEntry>(grouped->targetList)) {
    const Aggref* call = as<Aggref>(output->expr);
    if (call == nullptr || algebra_of(call)) continue;
    if (call->aggdistinct == NIL || list_length(call->args) != 1 ||
        !algebra_of(without_distinct(call)) ||
        get_typtype(exprType(as_node(argument_of(call)))) == TYPTYPE_PSEUDO) {
      return NIL;
    }
    arguments = list_append_unique(arguments, argument_of(call));
  }
  return arguments;
}

// The arms of the union, which gain their outputs together.
class Arms {
 public:
  // A null argument stands for the arm of the rows themselves.
  Arms(const Query* grouped, const List* arguments) : arguments_(arguments) {
    const int grouped_by = list_length(grouped->groupClause);
    for (const Expr* argument : each<Expr>(arguments)) {
      Query* groups = rows_of(grouped);
      for (int i = 0; i < grouped_by; ++i) {
        const auto* key = nth<TargetEntry>(grouped->targetList, i);
        add_output(groups, copy(key->expr), key->resname);
      }
      if (argument != nullptr) {
        find_or_add_output(groups, argument);
        group_by_outputs(groups, list_length(groups->targetList));
      }
      Query* arm = make_select();
      add_from(arm, subquery_entry(groups));
      arms_ = lappend(arms_, arm);
    }
  }

  // A column that is `expr` in every arm, or only in the arm of one argument.
  Expr* column(const void* expr, std::optional<const Expr*> only_for = {}) {
    TargetEntry* output = nullptr;
    for (int i = 0; i < list_length(arms_); ++i) {
      auto* arm = nth<Query>(arms_, i);
      Query* groups = rte_at(arm, 1)->subquery;
      const Expr* value = as_expr(make_null_like(expr));
      if (!only_for || equal(*only_for, list_nth(arguments_, i))) {
        value = as_expr(
            column_of(arm, 1, static_cast<AttrNumber>(find_or_add_output(groups, expr) + 1)));
        *rte_at(arm, 1) = *subquery_entry(groups);
      }
      output = add_output(arm, value);
    }
    return as_expr(makeVarFromTargetEntry(1, output));
  }

  Query* query() const { return union_all(arms_); }

 private:
  const List* arguments_;
  List* arms_ = NIL;
};

}  // namespace

std::optional<InputId> Compiler::two_level_stage(const Query* grouped) {
  List* arguments = distinct_arguments(grouped);
  if (arguments == NIL) return std::nullopt;
  for (const Aggref* call : nodes_in<Aggref>(grouped->targetList, 0)) {
    if (needs_rows(call)) arguments = list_append_unique(arguments, nullptr);
  }
  Arms arms(grouped, arguments);
  Query* outer = make_select();
  for (const TargetEntry* output : each<TargetEntry>(grouped->targetList)) {
    const Aggref* call = as<Aggref>(output->expr);
    if (call == nullptr) {
      add_output(outer, arms.column(output->expr), output->resname);
    } else if (needs_rows(call)) {
      Aggref* over_rows = copy(call);
      for (TargetEntry* argument : each<TargetEntry>(over_rows->args))
        argument->expr = arms.column(only_when(call->aggfilter, argument->expr), nullptr);
      over_rows->aggfilter = arms.column(
          call->aggfilter != nullptr ? as_node(call->aggfilter) : makeBoolConst(true, false),
          nullptr);
      add_output(outer, over_rows);
    } else if (algebra_of(call)) {
      add_output(outer, roll_up(call, arms.column(call, nth<Expr>(arguments, 0))));
    } else {
      const Expr* argument = argument_of(call);
      Aggref* plain = without_distinct(call);
      nth<TargetEntry>(plain->args, 0)->expr = arms.column(argument, argument);
      if (call->aggfilter != nullptr || list_length(arguments) > 1) {
        plain->aggfilter = is_positive(arms.column(count_rows(call->aggfilter), argument));
      }
      add_output(outer, plain);
    }
  }
  group_by_outputs(outer, list_length(grouped->groupClause));
  add_from(outer, subquery_entry(arms.query()));
  return stage_for(outer);
}

}  // namespace livemv
