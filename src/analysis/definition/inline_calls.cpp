#include "analysis/definition/inline_calls.hpp"

#include "analysis/definition/definition.hpp"
#include "analysis/time/clock_tests.hpp"
#include "pg/catalogs.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

// Null unless a call does just what this one SELECT does.
Query* body_of(Oid function, Oid caller) {
  const bool may_matter =
      !is_built_in(function) || function == F_AGE_TIMESTAMP || function == F_AGE_TIMESTAMPTZ;
  HeapTuple row = may_matter ? cached_row(PROCOID, function) : nullptr;
  char* stored = row != nullptr ? text_column(PROCOID, row, Anum_pg_proc_prosqlbody) : nullptr;
  if (stored == nullptr) return nullptr;
  const auto* form = form_of<FormData_pg_proc>(row);
  if (form->prosecdef || form->proretset || type_is_rowtype(form->prorettype) ||
      form->prorettype == VOIDOID || get_typtype(form->prorettype) == TYPTYPE_DOMAIN ||
      !heap_attisnull(row, Anum_pg_proc_proconfig, nullptr) || !may_execute(function, caller)) {
    return nullptr;
  }
  const void* body = stringToNode(stored);
  while (as<List>(body) != nullptr && list_length(as<List>(body)) == 1)
    body = linitial(as<List>(body));
  Query* query = as<Query>(body);
  const bool fits = query != nullptr && query->commandType == CMD_SELECT &&
                    !query->hasModifyingCTE && list_length(outputs_of(query)) == 1;
  return fits ? query : nullptr;
}

// Whether it names a relation or the clock, itself or through the functions that it calls. A view's
// owner must be able to put triggers on each table.
bool reads_source(const Query* body, Oid caller, Set<Oid>& seen) {
  check_stack_depth();
  bool reads = reads_clock(body);
  for (const RangeTblEntry* entry : nodes_in<RangeTblEntry>(body)) {
    if (entry->rtekind != RTE_RELATION) continue;
    const char kind = get_rel_relkind(entry->relid);
    if (kind != RELKIND_VIEW && kind != RELKIND_MATVIEW &&
        (kind == '\0' || pg_class_aclcheck(entry->relid, caller, ACL_TRIGGER) != ACLCHECK_OK))
      return false;
    reads = true;
  }
  for (const FuncExpr* call : nodes_in<FuncExpr>(reads ? nullptr : body)) {
    const Query* inner = seen.insert(call->funcid).second ? body_of(call->funcid, caller) : nullptr;
    if (inner != nullptr && reads_source(inner, caller, seen)) return true;
  }
  return reads;
}

Node* labelled(Node* value, Oid type, int32 typmod, Oid collation) {
  if (exprType(value) == type && exprTypmod(value) == typmod && exprCollation(value) == collation)
    return value;
  return as_node(makeRelabelType(as_expr(value), type, typmod, collation, COERCE_IMPLICIT_CAST));
}

// A function gives its first row, where a subquery with two is an error.
Query* first_row_of(Query* body) {
  const bool has_one_row =
      body->setOperations == nullptr && !body->hasTargetSRFs &&
      (body->jointree->fromlist == NIL ||
       (body->hasAggs && body->groupClause == NIL && body->groupingSets == NIL));
  if (has_one_row) return body;
  if (body->limitCount != nullptr) {
    const Const* count = as<Const>(strip_implicit_coercions(body->limitCount));
    const bool is_one = count != nullptr && !count->constisnull && count->constvalue == 1;
    return is_one && body->limitOption == LIMIT_OPTION_COUNT ? body : nullptr;
  }
  body->limitCount = as_node(
      makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(1), false, FLOAT8PASSBYVAL));
  body->limitOption = LIMIT_OPTION_COUNT;
  return body;
}

// The one expression of a body that is no more than that, and has no subquery. Null for any other.
Node* only_expression(const Query* body) {
  const bool is_bare = body->rtable == NIL && body->jointree->quals == nullptr && !body->hasAggs &&
                       !body->hasWindowFuncs && !body->hasTargetSRFs && !body->hasSubLinks &&
                       body->havingQual == nullptr && body->groupClause == NIL &&
                       body->groupingSets == NIL && body->limitCount == nullptr &&
                       body->limitOffset == nullptr;
  return is_bare ? as_node(nth<TargetEntry>(body->targetList, 0)->expr) : nullptr;
}

Node* with_arguments(const void* body, const List* arguments) {
  const int levels = IsA(body, Query) ? 1 : 0;
  return replace_nodes(body, [&](Node* node, int depth) -> Node* {
    const Param* parameter = as<Param>(node);
    if (parameter == nullptr || parameter->paramkind != PARAM_EXTERN) return nullptr;
    Node* value = copy(nth<Node>(arguments, parameter->paramid - 1));
    IncrementVarSublevelsUp(value, depth + levels, 0);
    // The body gave an argument's text the type's collation, whatever the caller's was.
    const bool differs =
        exprType(value) != parameter->paramtype || exprCollation(value) != parameter->paramcollid;
    return differs ? labelled(value, parameter->paramtype, -1, parameter->paramcollid) : value;
  });
}

Node* unless_null(const List* arguments, Node* value) {
  List* tests = NIL;
  for (const Node* argument : each<Node>(arguments)) {
    NullTest* test = makeNode(NullTest);
    test->arg = as_expr(copy(argument));
    test->nulltesttype = IS_NOT_NULL;
    test->location = -1;
    tests = lappend(tests, test);
  }
  CaseWhen* branch = makeNode(CaseWhen);
  branch->expr = make_ands_explicit(tests);
  branch->result = as_expr(value);
  CaseExpr* choice = makeNode(CaseExpr);
  choice->casetype = exprType(value);
  choice->casecollid = exprCollation(value);
  choice->args = list_of(branch);
  choice->defresult = as_expr(makeNullConst(choice->casetype, -1, choice->casecollid));
  return as_node(choice);
}

class Inliner {
 public:
  Inliner(Query* query, Oid caller, BodyFilter admits)
      : query_(query), caller_(caller), admits_(admits) {
    keys_ = get_sortgrouplist_exprs(query->groupClause, query->targetList);
  }

  void run() {
    // The subqueries are not copied, and have their own turn.
    mutate_query(
        query_, [&](Node* node) { return replace(node); },
        QTW_DONT_COPY_QUERY | QTW_IGNORE_RC_SUBQUERIES | QTW_IGNORE_JOINALIASES);
  }

 private:
  // A subquery may use a group's key only if that is a column, and no aggregate or window.
  bool can_move_down(const List* arguments) const {
    return !expression_returns_set(as_node(arguments)) &&
           !any_node(arguments, [&](Node* node, int) {
             if (const Var* var = as<Var>(node)) {
               const List* keys =
                   var->varlevelsup == 0 ? group_expressions(rte_at(query_, var->varno)) : NIL;
               return keys != NIL && !IsA(list_nth(keys, var->varattno - 1), Var);
             }
             return IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, GroupingFunc) ||
                    IsA(node, SubLink) || IsA(node, CaseTestExpr) || list_member(keys_, node);
           });
  }

  Node* inlined(const FuncExpr* call) {
    Query* body = body_of(call->funcid, caller_);
    Set<Oid> seen{call->funcid};
    if (body == nullptr || !reads_source(body, caller_, seen)) return nullptr;
    const List* arguments = expand_function_arguments(copy(call->args), false, call->funcresulttype,
                                                      required_row(PROCOID, call->funcid));
    Node* value = only_expression(body);
    if (value != nullptr) {
      const bool is_in_case =
          any_node(arguments, [](Node* node, int) { return IsA(node, CaseTestExpr); });
      if (is_in_case || expression_returns_set(as_node(arguments)) ||
          !admits_(call->funcid, nullptr))
        return nullptr;
      value = replace(with_arguments(value, arguments));
    } else {
      body = can_move_down(arguments) ? first_row_of(body) : nullptr;
      if (body == nullptr) return nullptr;
      body->isReturn = false;
      SubLink* link = makeNode(SubLink);
      link->subLinkType = EXPR_SUBLINK;
      link->subselect = with_arguments(body, arguments);
      link->location = -1;
      if (!admits_(call->funcid, cast<Query>(link->subselect))) return nullptr;
      query_->hasSubLinks = true;
      value = as_node(link);
    }
    value = coerce_to_target_type(nullptr, value, exprType(value), call->funcresulttype, -1,
                                  COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
    if (value == nullptr) return nullptr;
    value = labelled(value, call->funcresulttype, -1, call->funccollid);
    if (!func_strict(call->funcid) || arguments == NIL) return value;
    return unless_null(cast<List>(replace(as_node(arguments))), value);
  }

  Node* replace(Node* node) {
    check_stack_depth();
    if (IsA(node, Query)) return node;
    // A function that calls itself stays a call from some depth on.
    const FuncExpr* call = depth_ < max_nesting ? as<FuncExpr>(node) : nullptr;
    ++depth_;
    Node* value = call != nullptr ? inlined(call) : nullptr;
    --depth_;
    return value != nullptr ? value
                            : mutate_children(node, [&](Node* child) { return replace(child); });
  }

  Query* query_;
  Oid caller_;
  BodyFilter admits_;
  List* keys_;
  int depth_ = 0;
};

}  // namespace

void inline_source_readers(Query* query, Oid caller, BodyFilter admits) {
  for (const FuncExpr* call : nodes_in<FuncExpr>(query, 0)) {
    if (body_of(call->funcid, caller) != nullptr) return Inliner(query, caller, admits).run();
  }
}

}  // namespace livemv
