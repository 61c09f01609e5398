// The conditions are kept in canonical form, and their equalities are united into classes. A goal
// is then tried in these ways, the cheapest first:
//
// 1. It is one of the conditions, or becomes TRUE once each class is replaced by one of its
// members.
// 2. The server's predicate_implied_by proves it, or a longer LIKE prefix implies it.
// 3. It is an AND whose parts can each be proved, or an OR of which one arm must hold.
// 4. It holds in each case of a known OR or IN list. This is exponential, and so is bounded.
//
// "False" always means "not proved", which is also the answer once the steps have run out
// (pg/steps.hpp). A proof that uses a NOT NULL notes the table in the scope.
#include "analysis/proof/facts.hpp"

#include "analysis/aggregate/weighting.hpp"
#include "analysis/proof/keys.hpp"
#include "analysis/time/clock.hpp"
#include "pg/query.hpp"
#include "pg/steps.hpp"

namespace livemv {
namespace {

// Bounds on the proof by cases, which is exponential.
constexpr int max_splits = 2;
constexpr int max_cases = 32;

// How many tests the server's prover sees in a condition. It takes apart only short arrays.
int64 count_tests(const void* condition) {
  constexpr int longest_array = 100;
  check_stack_depth();
  if (const auto* list = as<ScalarArrayOpExpr>(condition)) {
    const Const* values = as<Const>(lsecond(list->args));
    if (values == nullptr || values->constisnull) return 1;
    ArrayType* array = DatumGetArrayTypeP(values->constvalue);
    const int length = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
    return length <= longest_array ? length : 1;
  }
  const BoolExpr* logic = as<BoolExpr>(condition);
  const List* parts = logic != nullptr ? logic->args : as<List>(condition);
  int64 count = parts == NIL ? 1 : 0;
  for (const Node* part : each<Node>(parts)) count += count_tests(part);
  return count;
}

// The server's prover may compare every test of one side with every test of the other. It cannot be
// stopped, and the operators that it calls may run statements of their own.
bool ask_server(decltype(predicate_implied_by) prover, List* goals, List* premises) {
  constexpr int steps_for_pair = 4;
  bool answer = false;
  if (try_to_take_steps(steps_for_pair * count_tests(goals) * count_tests(premises)))
    without_step_limit([&] { answer = prover(goals, premises, false); });
  return answer;
}

bool server_proves(const void* goal, List* premises) {
  return ask_server(predicate_implied_by, list_of(goal), premises);
}

bool server_refutes(List* conditions, List* premises) {
  return ask_server(predicate_refuted_by, conditions, premises);
}

// Whether a known OR has only arms of this one. Canonical arms are sorted, so one pass tells.
bool has_narrower_or(const List* conditions, const Node* goal) {
  if (!is_orclause(goal)) return false;
  for (const Node* condition : each<Node>(conditions)) {
    if (!is_orclause(condition)) continue;
    const List* known = cast<BoolExpr>(condition)->args;
    int found = 0;
    for (const Node* arm : each<Node>(cast<BoolExpr>(goal)->args)) {
      take_steps(1);
      if (equal(arm, list_nth(known, found)) && ++found == list_length(known)) return true;
    }
  }
  return false;
}

bool is_text(Oid type) { return type == TEXTOID || type == VARCHAROID; }

Oid base_type_of(const Node* expr) { return getBaseType(exprType(expr)); }

// Whether operands that the comparison calls equal have one image, but for an integer's width.
bool makes_identical(const Comparison& equality) {
  const Oid left = base_type_of(equality.left);
  const Oid right = base_type_of(equality.right);
  if (equality.family != default_family(left)) return false;
  if (is_integer(left) && is_integer(right)) return true;
  if (left != right && !(is_text(left) && is_text(right))) return false;
  if (equal_is_identical(left, -1, equality.collation)) return true;
  const int32 typmod = exprTypmod(equality.left);
  return typmod == exprTypmod(equality.right) &&
         equal_is_identical(left, typmod, equality.collation);
}

// Spells a constant as the column would store it: 5 is 5.00 for a numeric(8,2). If that changes its
// value, then no row is equal to it, and any conclusion is safe.
Node* spelled_like(Node* constant, const Node* column) {
  const int32 typmod = exprTypmod(column);
  if (!IsA(constant, Const) || typmod < 0 || exprType(constant) != exprType(column))
    return constant;
  Node* coerced = coerce_to_target_type(nullptr, constant, exprType(constant), exprType(column),
                                        typmod, COERCION_EXPLICIT, COERCE_IMPLICIT_CAST, -1);
  Node* folded = coerced != nullptr ? fold_call(coerced) : nullptr;
  return as<Const>(folded) != nullptr ? folded : constant;
}

// A constant stands for its class, or else the narrowest column.
int preference(const Node* member) {
  if (IsA(member, Const)) return 0;
  const int width = is_integer(exprType(member)) ? get_typlen(exprType(member)) : 0;
  return (IsA(member, Var) && cast<Var>(member)->varlevelsup == 0 ? 1 : 100) + width;
}

Node* representative(const List* members) {
  Node* best = nullptr;
  for (Node* member : each<Node>(members)) {
    if (best == nullptr || preference(member) < preference(best)) best = member;
  }
  return best;
}

// Whether the call is NULL only for a NULL argument.
bool propagates_values(const Node* node) {
  const auto is_arithmetic = [](Oid type) {
    if (type == TIMEOID || type == TIMETZOID) return false;  // infinity has no time of day
    const char category = TypeCategory(type);
    return category == TYPCATEGORY_NUMERIC || category == TYPCATEGORY_DATETIME;
  };
  if (const OpExpr* op = as<OpExpr>(node)) {
    if (as_comparison(op)) return true;
    return op->opno < FirstUnpinnedObjectId && is_arithmetic(op->opresulttype) &&
           is_arithmetic(exprType(nth<Node>(op->args, 0)));
  }
  const FuncExpr* call = as<FuncExpr>(node);
  if (call == nullptr || call->funcid >= FirstUnpinnedObjectId) return false;
  if (call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMP ||
      call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ) {
    return true;
  }
  const bool casts =
      call->funcformat == COERCE_EXPLICIT_CAST || call->funcformat == COERCE_IMPLICIT_CAST;
  return casts && is_arithmetic(call->funcresulttype) &&
         is_arithmetic(exprType(nth<Node>(call->args, 0)));
}

// As a condition, `x IS TRUE` is x.
Node* as_condition(Node* condition) {
  const BooleanTest* test = as<BooleanTest>(condition);
  if (test != nullptr && test->booltesttype == IS_TRUE) return as_node(test->arg);
  if (test != nullptr && test->booltesttype == IS_FALSE)
    return canonical(make_notclause(test->arg));
  return condition;
}

// The conditions of which one holds wherever this one does, or none.
List* cases_of(const Node* condition) {
  if (is_orclause(condition)) return cast<BoolExpr>(condition)->args;
  const auto* list = as<ScalarArrayOpExpr>(condition);
  const Const* values = list != nullptr && list->useOr ? as<Const>(lsecond(list->args)) : nullptr;
  if (values == nullptr || values->constisnull) return NIL;
  ArrayType* array = DatumGetArrayTypeP(values->constvalue);
  if (ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) > max_cases) return NIL;
  List* cases = NIL;
  ArrayIterator iterator = array_create_iterator(array, 0, nullptr);
  Datum value = 0;
  for (bool null = false; array_iterate(iterator, &value, &null);) {
    Const* element = makeNullConst(ARR_ELEMTYPE(array), -1, values->constcollid);
    element->constvalue = value;
    element->constisnull = null;
    auto* test = cast<OpExpr>(make_opclause(list->opno, BOOLOID, false, nth<Expr>(list->args, 0),
                                            as_expr(element), InvalidOid, list->inputcollid));
    set_opfuncid(test);
    cases = lappend(cases, test);
  }
  return cases;
}

// The text before the only wildcard of a pattern like 'abc%'.
std::optional<std::string_view> like_prefix(const OpExpr* like, bool whole) {
  const Const* pattern =
      like != nullptr && like->opno == OID_TEXT_LIKE_OP ? as<Const>(lsecond(like->args)) : nullptr;
  if (pattern == nullptr || pattern->constisnull) return std::nullopt;
  const std::string_view text = text_of(pattern);
  const size_t wildcard = text.find_first_of("%_\\");
  if (whole && (wildcard == text.npos || text.substr(wildcard) != "%")) return std::nullopt;
  return text.substr(0, wildcard);
}

bool has_longer_prefix(const List* clauses, const Node* goal) {
  const OpExpr* wanted = as<OpExpr>(goal);
  const auto prefix = like_prefix(wanted, true);
  if (!prefix || !same_equality(wanted->inputcollid, InvalidOid)) return false;
  for (Node* clause : each<Node>(clauses)) {
    const OpExpr* known = as<OpExpr>(clause);
    const auto longer = like_prefix(known, false);
    if (longer && longer->starts_with(*prefix) && known->inputcollid == wanted->inputcollid &&
        equal(linitial(known->args), linitial(wanted->args))) {
      return true;
    }
  }
  return false;
}

}  // namespace

Var* Scope::column(int table, AttrNumber attno) const {
  Query query = {};
  query.rtable = rtable;
  return column_of(&query, table, attno);
}

Facts::Facts(Scope* scope, Relids present, const List* conditions)
    : scope_(scope), present_(present) {
  for (Node* condition : each<Node>(conditions)) {
    if (out_of_steps()) return;
    conditions_ = list_concat(conditions_, conjuncts(as_condition(livemv::canonical(condition))));
  }
  learn_integer_ranges();
  List* others = NIL;  // than equalities of two columns, which substitution makes TRUE
  for (Node* condition : each<Node>(conditions_)) {
    const std::optional<Comparison> comparison = as_comparison(condition);
    const bool equates = comparison && comparison->strategy == BTEqualStrategyNumber;
    if (equates) learn_equality(*comparison);
    if (!equates || !IsA(comparison->left, Var) || !IsA(comparison->right, Var))
      others = lappend(others, condition);
  }
  clauses_ = list_copy(conditions_);
  const auto may_change = [&](Node* node, int) {
    const auto has_node = [&](const Class& known) { return list_member(known.members, node); };
    if (IsA(node, NullTest) || IsA(node, CoalesceExpr) || IsA(node, Aggref)) return true;
    if (IsA(node, Const) || IsA(node, List)) return false;
    take_steps(std::ssize(equal_));
    return std::ranges::any_of(equal_, has_node);
  };
  for (Node* condition : each<Node>(others)) {
    if (out_of_steps()) return;
    if (!any_node(condition, may_change)) continue;
    Node* substituted = canonical(condition);
    if (!is_true(substituted) && !equal(substituted, condition)) {
      clauses_ = lappend(clauses_, substituted);
    }
  }
}

// x >= 3 AND x <= 5 gives x = 3 OR x = 4 OR x = 5.
void Facts::learn_integer_ranges() {
  Vector<Comparison> bounds;
  for (Node* condition : each<Node>(conditions_)) {
    const std::optional<Comparison> bound = as_comparison(condition);
    if (bound && integer_value(bound->right) && is_integer(base_type_of(bound->left)))
      bounds.push_back(*bound);
  }
  for (const Comparison& low : bounds) {
    if (!can_take_steps(std::ssize(bounds))) return;
    for (const Comparison& high : bounds) {
      if (low.strategy != BTGreaterEqualStrategyNumber ||
          high.strategy != BTLessEqualStrategyNumber || !equal(low.left, high.left)) {
        continue;
      }
      const int64 first = *integer_value(low.right);
      const int64 last = *integer_value(high.right);
      if (last < first || static_cast<uint64>(last) - static_cast<uint64>(first) >= max_cases)
        continue;
      List* values = NIL;
      for (int64 step = 0; step <= last - first; ++step) {
        values = lappend(
            values, make_comparison(low.left, BTEqualStrategyNumber, make_bigint(first + step)));
      }
      conditions_ = lappend(conditions_, livemv::canonical(any_of(values)));
    }
  }
}

void Facts::learn_equality(const Comparison& equality) {
  if (!can_take_steps(microsecond + std::ssize(equal_))) return;
  if (contain_volatile_functions(as_node(list_of(equality.left, equality.right)))) return;
  const auto unite = [](Vector<Class>& classes, const Comparison& pair) {
    Class united{list_of(pair.left, pair.right), pair.family, pair.collation};
    const auto absorbed = [&](const Class& other) {
      if (other.family != pair.family || !same_equality(other.collation, pair.collation) ||
          !(list_member(other.members, pair.left) || list_member(other.members, pair.right))) {
        return false;
      }
      united.members = list_union(other.members, united.members);
      return true;
    };
    classes.erase(std::remove_if(classes.begin(), classes.end(), absorbed), classes.end());
    classes.push_back(united);
  };
  unite(equal_, equality);

  Comparison spelled = equality;
  spelled.right = spelled_like(equality.right, equality.left);
  const Const* constant = as<Const>(spelled.right);
  if (constant != nullptr && constant->constisnull) return;
  if (makes_identical(spelled) &&
      !contain_mutable_functions(as_node(list_of(spelled.left, spelled.right)))) {
    unite(identical_, spelled);
  }
}

Facts Facts::above_outer_join(Relids tables) const {
  Facts result(scope_, nullptr, NIL);
  for (Class known : identical_) {
    List* columns = NIL;
    for (Node* member : each<Node>(known.members)) {
      if (IsA(member, Var) && bms_overlap(tables_of(member), tables))
        columns = lappend(columns, member);
    }
    known.members = columns;
    if (list_length(columns) > 1) result.identical_.push_back(known);
  }
  return result;
}

List* Facts::identical_to(const void* expr) const {
  if (identical_.empty()) return NIL;
  Node* bare = livemv::canonical(expr);
  for (const Class& known : identical_) {
    if (list_member(known.members, bare)) return known.members;
  }
  return NIL;
}

List* Facts::equal_to(const void* expr) const {
  if (equal_.empty()) return NIL;
  Node* bare = livemv::canonical(expr);
  for (const Class& known : equal_) {
    if (list_member(known.members, bare) &&
        known.family == default_family(exprType(as_node(expr))) &&
        same_equality(known.collation, exprCollation(as_node(expr)))) {
      return known.members;
    }
  }
  return NIL;
}

bool Facts::are_equal(const Node* one, const Node* other) const {
  return std::ranges::any_of(equal_, [&](const Class& known) {
    return list_member(known.members, one) && list_member(known.members, other);
  });
}

Node* Facts::substitute(Node* node) const {
  if (IsA(node, Const)) return node;
  take_steps(std::ssize(identical_));
  for (const Class& known : identical_) {
    if (!list_member(known.members, node)) continue;
    Node* chosen = representative(known.members);
    return equal(chosen, node) ? node : conform(chosen, node);
  }
  return node;
}

Node* Facts::simplify_comparison(Node* node) const {
  const std::optional<Comparison> comparison = as_comparison(node);
  if (!comparison) return node;
  take_steps(3 * std::ssize(equal_));
  const auto first_equal = [&](Node* operand) {
    for (const Class& known : equal_) {
      if (IsA(operand, Const) || known.family != comparison->family ||
          !same_equality(known.collation, comparison->collation) ||
          !list_member(known.members, operand)) {
        continue;
      }
      for (Node* member : each<Node>(known.members)) {
        if (!IsA(member, Const) && exprType(member) == exprType(operand))
          return unlabelled(substitute(member));
      }
    }
    return operand;
  };
  Node* left = first_equal(comparison->left);
  Node* right = first_equal(comparison->right);
  const int strategy = comparison->strategy;
  const bool reflexive = strategy == BTEqualStrategyNumber ||
                         strategy == BTLessEqualStrategyNumber ||
                         strategy == BTGreaterEqualStrategyNumber;
  const auto in_one_class = [&](const Class& known) {
    return known.family == comparison->family &&
           same_equality(known.collation, comparison->collation) &&
           list_member(known.members, left) && list_member(known.members, right);
  };
  if ((equal(left, right) && not_null(left)) || std::ranges::any_of(equal_, in_one_class)) {
    return makeBoolConst(reflexive, false);
  }
  cast<OpExpr>(node)->args = list_of(left, right);
  return canonical_step(node);
}

Node* Facts::canonical(const void* expr) const {
  return unlabelled(bottom_up(expr, false, [&](Node* node) {
    if (!is_value(node) || out_of_steps()) return node;
    node = simplify_comparison(canonical_step(fold_call(node)));
    if (const NullTest* test = as<NullTest>(node); test && !test->argisrow && not_null(test->arg)) {
      return makeBoolConst(test->nulltesttype == IS_NOT_NULL, false);
    }
    if (const auto* first = as<CoalesceExpr>(node); first && not_null(linitial(first->args))) {
      return conform(linitial(first->args), node);
    }
    if (const Aggref* call = as<Aggref>(node)) {
      node = as_node(simplest_call(call, [&](Node* argument) { return not_null(argument); }));
    }
    return substitute(node);
  }));
}

bool Facts::not_null(const void* expr) const {
  check_stack_depth();
  Node* node = unlabelled(expr);
  if (const Const* constant = as<Const>(node)) return !constant->constisnull;
  if (is_near_now(node)) return true;
  if (conditions_ != NIL && server_proves(make_null_test(node, IS_NOT_NULL), conditions_)) {
    return true;
  }
  if (const Var* var = as<Var>(node)) {
    if (var->varlevelsup != 0 || var->varattno <= 0 || !bms_is_member(var->varno, present_))
      return false;
    const RangeTblEntry* table = scope_->entry(var->varno);
    if (table->rtekind != RTE_RELATION || !is_not_null(table->relid, table->inh, var->varattno)) {
      return false;
    }
    scope_->relied_on.insert(table->relid);
    return true;
  }
  if (const auto* first = as<CoalesceExpr>(node)) {
    for (Node* argument : each<Node>(first->args)) {
      if (not_null(argument)) return true;
    }
    return false;
  }
  if (!propagates_values(node)) return IsA(node, NullTest) || IsA(node, BooleanTest);
  for (Node* argument : each<Node>(operands_of(node))) {
    if (!not_null(argument)) return false;
  }
  return true;
}

bool Facts::implies(const void* condition) const {
  return !out_of_steps() && proves(as_condition(livemv::canonical(condition)), max_splits);
}

bool Facts::refutes(const List* conditions) const {
  return server_refutes(Facts(scope_, present_, conditions).conditions_, clauses_);
}

bool Facts::proves(Node* goal, int splits) const {
  CHECK_FOR_INTERRUPTS();
  if (!can_take_steps(list_length(conditions_))) return false;
  if (list_member(conditions_, goal) || has_narrower_or(conditions_, goal)) return true;
  Node* substituted = canonical(goal);
  if (is_true(substituted)) return true;
  if (server_proves(substituted, clauses_) ||
      (!equal(substituted, goal) && server_proves(goal, clauses_)) ||
      has_longer_prefix(clauses_, substituted)) {
    return true;
  }
  if (is_andclause(goal)) {
    for (Node* part : each<Node>(cast<BoolExpr>(goal)->args)) {
      if (!proves(part, splits)) return false;
    }
    return true;
  }
  if (splits == 0) return false;
  return (is_orclause(goal) && proves_disjunction(cast<BoolExpr>(goal))) ||
         proves_by_cases(goal, splits);
}

// A OR B holds if B follows from NOT A, and A is never NULL.
bool Facts::proves_disjunction(const BoolExpr* goal) const {
  if (list_length(goal->args) > max_cases) return false;
  List* assumed = list_copy(conditions_);
  for (Node* arm : each<Node>(goal->args)) {
    if (proves(arm, 0)) return true;
    if (not_null(arm)) assumed = lappend(assumed, make_notclause(as_expr(arm)));
  }
  if (list_length(assumed) == list_length(conditions_)) return false;
  const Facts otherwise(scope_, present_, assumed);
  return server_refutes(otherwise.clauses_, otherwise.clauses_) ||
         otherwise.proves(any_of(goal->args), 0);
}

// Splits a known OR or IN that speaks of the goal's columns.
bool Facts::proves_by_cases(Node* goal, int splits) const {
  const auto shares_column = [&](const Node* condition) {
    return any_node(condition, [&](Node* column, int) {
      return IsA(column, Var) &&
             any_node(goal, [&](Node* node, int) { return equal(node, column); });
    });
  };
  for (Node* condition : each<Node>(conditions_)) {
    const List* cases = cases_of(condition);
    if (cases == NIL || list_length(cases) > max_cases || !shares_column(condition)) continue;
    List* others = list_delete_ptr(list_copy(conditions_), condition);
    const int deeper = list_length(cases) > 4 ? 0 : splits - 1;
    for (Node* each_case : each<Node>(cases)) {
      const Facts narrower(scope_, present_, lappend(list_copy(others), each_case));
      if (!narrower.proves(goal, deeper) &&
          !server_refutes(list_of(livemv::canonical(each_case)), others)) {
        return false;
      }
    }
    return true;
  }
  return false;
}

}  // namespace livemv
