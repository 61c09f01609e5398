#include "analysis/definition/union_rule.hpp"

#include "analysis/definition/expand_views.hpp"
#include "analysis/form/expression.hpp"
#include "pg/catalogs.hpp"
#include "pg/clauses.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// A stored format. The number that follows is 0 if there is no member column.
constexpr std::string_view mark = "livemv union, member column ";

const char* label_in(const void* expr) {
  const Const* constant = as<Const>(expr);
  const bool is_text = constant != nullptr && constant->consttype == TEXTOID;
  return is_text && !constant->constisnull ? text_of(constant) : nullptr;
}

bool has_no_clauses(const Query* query) {
  return !has_grouping(query) && !has_limit(query) && !query->hasWindowFuncs &&
         query->cteList == NIL && query->distinctClause == NIL && query->sortClause == NIL &&
         query->windowClause == NIL && query->rowMarks == NIL;
}

std::optional<AttrNumber> member_column_in_mark(const Query* first) {
  const NullTest* test = as<NullTest>(first->jointree->quals);
  const char* text = test != nullptr ? label_in(test->arg) : nullptr;
  if (text == nullptr || !std::string_view(text).starts_with(mark) ||
      test->nulltesttype != IS_NULL || !has_no_clauses(first)) {
    return std::nullopt;
  }
  AttrNumber column = -1;
  std::from_chars(text + mark.size(), text + strlen(text), column);
  if (column < 0 || column > list_length(first->targetList)) return std::nullopt;
  return column;
}

bool collect_arms(const Query* query, const Node* node, Vector<Arm>& arms) {
  check_stack_depth();
  if (const auto* operation = as<SetOperationStmt>(node)) {
    return operation->op == SETOP_UNION && operation->all &&
           collect_arms(query, operation->larg, arms) && collect_arms(query, operation->rarg, arms);
  }
  arms.push_back({rte_at(query, cast<RangeTblRef>(node)->rtindex)->subquery});
  return true;
}

bool reads_one_member(const Arm& arm, const Query* whole, AttrNumber member_column) {
  const Query* query = arm.query;
  if (!has_no_clauses(query) || query->setOperations != nullptr ||
      query->jointree->quals != nullptr || list_length(query->rtable) != 1 ||
      arm.entry()->rtekind != RTE_RELATION || arm.entry()->tablesample != nullptr) {
    return false;
  }
  for (const TargetEntry* output : each<TargetEntry>(query->targetList)) {
    const Var* var = as<Var>(output->expr);
    const bool fits = output->resno == member_column ? label_in(output->expr) != nullptr
                                                     : var != nullptr && var->varattno > 0;
    const Expr* wanted = nth<TargetEntry>(whole->targetList, output->resno - 1)->expr;
    if (!fits || !same_type(output->expr, wanted)) return false;
  }
  return true;
}

Query* marked_arm(Oid view, AttrNumber member_column) {
  Query* arm = make_select();
  for (const auto* column : columns_of_relation(view)) {
    add_output(arm, makeNullConst(column->atttypid, column->atttypmod, column->attcollation),
               NameStr(column->attname));
  }
  const char* text = psprintf("%s%d", mark.data(), member_column);
  add_condition(arm, make_null_test(makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1,
                                              CStringGetTextDatum(text), false, false),
                                    IS_NULL));
  return arm;
}

void require_same_types(const Arm& first, const Arm& other) {
  for (const TargetEntry* output : each<TargetEntry>(first.query->targetList)) {
    const Expr* theirs = nth<TargetEntry>(other.query->targetList, output->resno - 1)->expr;
    if (same_type(output->expr, theirs)) continue;
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("members \"%s\" and \"%s\" differ in the type of column \"%s\"",
                   get_rel_name(first.member()), get_rel_name(other.member()), output->resname));
  }
}

}  // namespace

const Query* with_open_types(const Query* stored) {
  const std::optional<UnionRule> rule = as_union(stored);
  if (!rule || rule->arms.empty()) return stored;
  Query* open = copy(stored);
  Vector<Arm> arms;
  collect_arms(open, open->setOperations, arms);
  for (TargetEntry* output : each<TargetEntry>(arms.front().query->targetList)) {
    output->expr = as_expr(makeNullConst(UNKNOWNOID, -1, InvalidOid));
  }
  return open;
}

Query* with_members_types(Query* parsed) {
  Vector<Arm> arms;
  if (parsed->setOperations == nullptr || !has_no_clauses(parsed) ||
      !collect_arms(parsed, parsed->setOperations, arms)) {
    return parsed;
  }
  const std::optional<AttrNumber> member_column = member_column_in_mark(arms.front().query);
  const auto is_member = [&](const Arm& arm) {
    return reads_one_member(arm, arm.query, *member_column);
  };
  if (!member_column || !std::all_of(arms.begin() + 1, arms.end(), is_member)) return parsed;

  Query* marked = arms.front().query;
  for (TargetEntry* output : each<TargetEntry>(marked->targetList)) {
    const Expr* model = nth<TargetEntry>(arms[1].query->targetList, output->resno - 1)->expr;
    output->expr = as_expr(make_null_like(model));
  }
  List* queries = list_of(marked);
  for (auto arm = arms.begin() + 1; arm != arms.end(); ++arm) {
    require_same_types(arms[1], *arm);
    queries = lappend(queries, arm->query);
  }
  return union_all(queries);
}

const char* UnionRule::label_of(const Arm& arm) const {
  if (member_column == InvalidAttrNumber) return nullptr;
  return label_in(nth<TargetEntry>(arm.query->targetList, member_column - 1)->expr);
}

std::optional<UnionRule> as_union(const Query* stored) {
  UnionRule rule;
  if (stored->setOperations == nullptr) {
    rule.arms.push_back({const_cast<Query*>(stored)});
  } else if (!has_no_clauses(stored) || !collect_arms(stored, stored->setOperations, rule.arms)) {
    return std::nullopt;
  }
  const std::optional<AttrNumber> member_column = member_column_in_mark(rule.arms.front().query);
  if (!member_column) return std::nullopt;
  rule.member_column = *member_column;
  rule.arms.erase(rule.arms.begin());
  for (const Arm& arm : rule.arms) {
    if (!reads_one_member(arm, stored, rule.member_column)) return std::nullopt;
  }
  return rule;
}

std::optional<UnionRule> find_union(Oid relid) {
  if (get_rel_relkind(relid) != RELKIND_VIEW || !IsDefinedRewriteRule(relid, ViewSelectRuleName)) {
    return std::nullopt;
  }
  return as_union(stored_query(relid));
}

Query* union_query(Oid view, const UnionRule& rule) {
  List* arms = list_of(marked_arm(view, rule.member_column));
  for (const Arm& arm : rule.arms) arms = lappend(arms, arm.query);
  return union_all(arms);
}

}  // namespace livemv
