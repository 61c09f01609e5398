// An expression is made canonical from the bottom up, so each rule may assume that the operands
// are. Operands are ordered by a hash, and a subquery loses its names. Every rule must keep the
// meaning, but none needs to be complete: two forms that stay different only cost a match.
#include "analysis/form/canonical.hpp"

#include "pg/memory.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

bool skips_sublinks = false;  // see without_canonical_sublinks

// Orders operands, constants last. A collision only costs a match.
uint64 rank_of(const Node* expr) {
  uint32 hash = 0;
  any_node(expr, [&](Node* node, int) {
    hash = hash_combine(hash, nodeTag(node));
    if (const Var* var = as<Var>(node)) {
      hash =
          hash_combine(hash, murmurhash32((var->varno << 16) + var->varattno) + var->varlevelsup);
    } else if (const Const* value = as<Const>(node); value != nullptr && !value->constisnull) {
      hash = hash_combine(hash,
                          datum_image_hash(value->constvalue, value->constbyval, value->constlen));
    } else if (const OpExpr* op = as<OpExpr>(node)) {
      hash = hash_combine(hash, op->opno);
    } else if (const FuncExpr* call = as<FuncExpr>(node)) {
      hash = hash_combine(hash, call->funcid);
    } else if (const Aggref* aggregate = as<Aggref>(node)) {
      hash = hash_combine(hash, aggregate->aggfnoid);
    } else if (const Param* parameter = as<Param>(node)) {
      hash = hash_combine(hash, parameter->paramid);
    }
    return false;
  });
  return IsA(expr, Const) ? (uint64{1} << 32) + hash : hash;
}

// The catalog calls more commutative than is: the sum of two paths joins them end to end, and that
// of two ranges spells an equal bound as one of them does.
bool commutes_exactly(const OpExpr* call) {
  if (call->opno >= FirstUnpinnedObjectId) return false;
  const char category = TypeCategory(exprType(nth<Node>(call->args, 0)));
  return call->opresulttype == BOOLOID ||
         (category != TYPCATEGORY_GEOMETRIC && category != TYPCATEGORY_RANGE);
}

void commute(OpExpr* call, bool compares) {
  if (list_length(call->args) != 2 || !(compares || commutes_exactly(call))) return;
  const Oid commutator = get_commutator(call->opno);
  Node* left = nth<Node>(call->args, 0);
  Node* right = nth<Node>(call->args, 1);
  if (!OidIsValid(commutator) || rank_of(left) <= rank_of(right)) return;
  call->opno = commutator;
  call->opfuncid = get_opcode(commutator);
  call->args = list_of(right, left);
}

// The operator says how its operands are compared, so their labels say nothing.
Node* bare_operand(const Node* operand) {
  Node* bare = unlabelled(operand);
  if (!IsA(bare, Const)) return bare;
  Const* constant = copy(cast<Const>(bare));
  constant->consttypmod = -1;
  constant->constcollid = InvalidOid;
  return as_node(constant);
}

// The integer inside casts that keep its value.
Node* integer_inside(Node* expr) {
  while (without_widening(expr) != expr) expr = unlabelled(without_widening(expr));
  return is_integer(getBaseType(exprType(expr))) ? expr : nullptr;
}

// The integers next to a constant, which are the same if it is one.
std::optional<std::pair<int64, int64>> floor_and_ceiling(const Const* constant) {
  constexpr int64 limit = int64{1} << 62;
  if (const std::optional<int64> value = integer_value(constant)) {
    if (*value <= -limit || *value >= limit) return std::nullopt;
    return std::pair{*value, *value};
  }
  if (constant->consttype != NUMERICOID || constant->constisnull) return std::nullopt;
  const Datum size = DirectFunctionCall1(numeric_abs, constant->constvalue);
  const Datum largest = NumericGetDatum(int64_to_numeric(limit));
  if (!DatumGetBool(DirectFunctionCall2(numeric_lt, size, largest))) return std::nullopt;
  const auto rounded = [&](PGFunction round) {
    return DatumGetInt64(
        DirectFunctionCall1(numeric_int8, DirectFunctionCall1(round, constant->constvalue)));
  };
  return std::pair{rounded(numeric_floor), rounded(numeric_ceil)};
}

Node* bare_comparison(const Node* left, int strategy, const Node* right) {
  auto* call = cast<OpExpr>(make_comparison(left, strategy, right));
  call->args = list_of(left, right);
  return as_node(call);
}

Node* close_integer_bound(Node* integer, int strategy, const Const* bound) {
  const auto around = floor_and_ceiling(bound);
  if (!around) return nullptr;
  const auto [floor, ceiling] = *around;
  switch (strategy) {
    case BTLessStrategyNumber:
      return bare_comparison(integer, BTLessEqualStrategyNumber, make_bigint(ceiling - 1));
    case BTLessEqualStrategyNumber:
      return bare_comparison(integer, strategy, make_bigint(floor));
    case BTGreaterEqualStrategyNumber:
      return bare_comparison(integer, strategy, make_bigint(ceiling));
    case BTGreaterStrategyNumber:
      return bare_comparison(integer, BTGreaterEqualStrategyNumber, make_bigint(floor + 1));
    default:
      return floor == ceiling ? bare_comparison(integer, strategy, make_bigint(floor)) : nullptr;
  }
}

Node* close_date_bound(Node* date, int strategy, const Const* bound) {
  const bool below = strategy == BTLessStrategyNumber;
  if (!below && strategy != BTGreaterStrategyNumber) return nullptr;
  const DateADT day = DatumGetDateADT(bound->constvalue);
  if (!IS_VALID_DATE(int64{day} - 1) || !IS_VALID_DATE(int64{day} + 1)) return nullptr;
  Const* closed = copy(bound);
  closed->constvalue = DateADTGetDatum(below ? day - 1 : day + 1);
  return bare_comparison(date, below ? BTLessEqualStrategyNumber : BTGreaterEqualStrategyNumber,
                         as_node(closed));
}

Node* with_constant(const Comparison& comparison) {
  const Const* bound = as<Const>(comparison.right);
  if (bound == nullptr || bound->constisnull) return nullptr;
  const Oid type = getBaseType(exprType(comparison.left));
  if (type == DATEOID && bound->consttype == DATEOID) {
    return close_date_bound(comparison.left, comparison.strategy, bound);
  }
  // The server's prover would order two such bounds by the wall clock. But where that skips from
  // 02:00 to 03:00, 02:30 converts to a later instant than 03:00 does. Midnights keep their order.
  if (type == TIMESTAMPTZOID && bound->consttype == TIMESTAMPOID &&
      DatumGetTimestamp(bound->constvalue) % USECS_PER_DAY != 0) {
    return bare_comparison(comparison.left, comparison.strategy, convert(bound, TIMESTAMPTZOID));
  }
  if (type == BOOLOID && comparison.strategy == BTEqualStrategyNumber) {
    return is_true(bound) ? comparison.left
                          : canonical_step(as_node(make_notclause(as_expr(comparison.left))));
  }
  Node* integer = integer_inside(comparison.left);
  if (integer == nullptr || comparison.family != default_family(type)) return nullptr;
  return close_integer_bound(integer, comparison.strategy, bound);
}

Node* canonical_operator(OpExpr* call) {
  const bool compares = as_comparison(call).has_value();
  if (compares) {
    call->args =
        list_of(bare_operand(nth<Node>(call->args, 0)), bare_operand(nth<Node>(call->args, 1)));
  }
  commute(call, compares);
  const std::optional<Comparison> comparison = compares ? as_comparison(call) : std::nullopt;
  Node* closed = comparison ? with_constant(*comparison) : nullptr;
  return closed != nullptr ? closed : as_node(call);
}

Node* canonical_negation(BoolExpr* negation) {
  Node* pushed = negate_clause(nth<Node>(negation->args, 0));
  if (is_notclause(pushed)) return pushed;
  return bottom_up(pushed, false,
                   [](Node* node) { return is_notclause(node) ? node : canonical_step(node); });
}

Node* canonical_junction(const BoolExpr* junction) {
  const bool conjunction = junction->boolop == AND_EXPR;
  Vector<std::pair<uint64, Node*>> ranked;
  for (Node* operand : each<Node>(junction->args)) {
    const BoolExpr* inner = as<BoolExpr>(operand);
    const bool merges = inner != nullptr && inner->boolop == junction->boolop;
    for (Node* part : each<Node>(merges ? inner->args : list_of(operand))) {
      const Const* constant = as<Const>(part);
      if (constant == nullptr || constant->constisnull) {
        ranked.emplace_back(rank_of(part), part);
      } else if (is_true(constant) != conjunction) {
        return part;
      }
    }
  }
  std::ranges::sort(ranked, {}, &std::pair<uint64, Node*>::first);
  List* operands = NIL;
  for (const auto& [rank, operand] : ranked) {
    if (operands == NIL || !equal(llast(operands), operand)) operands = lappend(operands, operand);
  }
  return conjunction ? all_of(operands) : any_of(operands);
}

void forget_names(Query* query) {
  query->canSetTag = false;
  query->querySource = QSRC_ORIGINAL;
  query->hasRowSecurity = false;
  query->constraintDeps = NIL;
  forget_permissions(query);
  if (query->limitCount == nullptr) query->limitOption = LIMIT_OPTION_COUNT;
  for (TargetEntry* output : each<TargetEntry>(query->targetList)) {
    output->resname = nullptr;
    output->resorigtbl = InvalidOid;
    output->resorigcol = 0;
  }
  for (WindowClause* window : each<WindowClause>(query->windowClause)) {
    window->name = nullptr;
    window->refname = nullptr;
    window->copiedOrder = false;
    window->frameOptions &= ~(FRAMEOPTION_NONDEFAULT | FRAMEOPTION_BETWEEN);
  }
}

// Keeps the fields that decide the entry's rows.
void forget_names(RangeTblEntry* entry, bool keeps_columns) {
  RangeTblEntry bare = {};
  bare.type = T_RangeTblEntry;
  bare.rtekind = entry->rtekind;
  bare.relid = entry->rtekind == RTE_RELATION ? entry->relid : InvalidOid;
  bare.inh = entry->rtekind == RTE_RELATION && entry->inh;
  bare.tablesample = entry->tablesample;
  bare.subquery = entry->subquery;
  bare.security_barrier = entry->security_barrier;
  bare.securityQuals = entry->securityQuals;
  bare.functions = entry->functions;
  bare.funcordinality = entry->funcordinality;
  bare.tablefunc = entry->tablefunc;
  bare.values_lists = values_of(entry);
  bare.ctename = entry->ctename;
  bare.ctelevelsup = entry->ctelevelsup;
  bare.self_reference = entry->self_reference;
  bare.enrname = entry->enrname;
  if (keeps_columns) bare.eref = makeAlias("", entry->eref->colnames);
  *entry = bare;
}

// A copy in which nothing is named but the CTEs that are defined outside the tree, and the columns
// if a whole row may show them.
Node* anonymous(const void* tree) {
  const bool shows_columns = any_node(tree, [](Node* node, int) { return is_whole_record(node); });
  Node* result = copy(as_node(tree));
  Vector<std::string_view> ctes;
  const auto number_of = [&](const char* name) {
    if (std::ranges::find(ctes, name) == ctes.end()) ctes.emplace_back(name);
    return psprintf("%d", static_cast<int>(std::ranges::find(ctes, name) - ctes.begin()));
  };
  any_node(result, [&](Node* node, int depth) {
    if (Query* query = as<Query>(node)) {
      forget_names(query);
    } else if (auto* entry = as<RangeTblEntry>(node)) {
      forget_names(entry, shows_columns);
      if (entry->rtekind == RTE_CTE && static_cast<int>(entry->ctelevelsup) < depth) {
        entry->ctename = number_of(entry->ctename);
      }
    } else if (auto* cte = as<CommonTableExpr>(node)) {
      cte->ctename = number_of(cte->ctename);
      cte->aliascolnames = NIL;
      cte->ctecolnames = cte->search_clause || cte->cycle_clause ? cte->ctecolnames : NIL;
    } else if (auto* join = as<JoinExpr>(node)) {
      join->isNatural = false;
      join->usingClause = NIL;
      join->join_using_alias = nullptr;
      join->alias = nullptr;
    }
    return false;
  });
  // A grouping set nulls the key a + b, and not b + a.
  const auto has_sets = [](Node* node, int) {
    return IsA(node, Query) && cast<Query>(node)->groupingSets != NIL;
  };
  if (any_node(result, has_sets)) return result;
  return bottom_up(result, true,
                   [](Node* node) { return IsA(node, SubLink) ? node : canonical_step(node); });
}

}  // namespace

Node* canonical_step(Node* node) {
  if (auto* call = as<OpExpr>(node)) return canonical_operator(call);
  if (auto* logic = as<BoolExpr>(node)) {
    return logic->boolop == NOT_EXPR ? canonical_negation(logic) : canonical_junction(logic);
  }
  if (IsA(node, SubLink)) return skips_sublinks ? node : anonymous(node);
  if (auto* list = as<ScalarArrayOpExpr>(node); list != nullptr && as_array_comparison(list)) {
    list->args = list_of(bare_operand(nth<Node>(list->args, 0)), nth<Node>(list->args, 1));
  } else if (auto* test = as<NullTest>(node); test != nullptr && !test->argisrow) {
    test->arg = as_expr(unlabelled(test->arg));
  } else if (auto* grouping = as<GroupingFunc>(node)) {
    grouping->refs = NIL;
  }
  return node;
}

Node* canonical(const void* expr) {
  return unlabelled(bottom_up(expr, false, [](Node* node) { return canonical_step(node); }));
}

void without_canonical_sublinks(FunctionRef<void()> work) {
  with_value(skips_sublinks, true, work);
}

bool same_entry(const RangeTblEntry* entry, const RangeTblEntry* other) {
  return equal(anonymous(holding(entry)), anonymous(holding(other)));
}

bool same_cte(const CommonTableExpr* cte, const CommonTableExpr* other) {
  const bool names_columns = cte->search_clause != nullptr || cte->cycle_clause != nullptr;
  return equal(cte->search_clause, other->search_clause) &&
         equal(cte->cycle_clause, other->cycle_clause) &&
         (!names_columns || equal(cte->ctecolnames, other->ctecolnames)) &&
         same_entry(subquery_entry(cast<Query>(cte->ctequery)),
                    subquery_entry(cast<Query>(other->ctequery)));
}

}  // namespace livemv
