#include "analysis/form/block.hpp"

#include "pg/clauses.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// Planning a longer list of grouping sets twice is not worth the chance of a match.
constexpr int max_grouping_sets = 256;

// Returns the conjuncts of a clause, having also taken apart NOT (a OR b) and (a AND b) OR (a AND
// c).
List* split_conditions(Node* clause) {
  List* result = NIL;
  for (Node* condition : each<Node>(conjuncts(clause))) {
    if (is_notclause(condition)) condition = negate_clause(as_node(get_notclausearg(condition)));
    if (is_orclause(condition))
      condition = as_node(canonicalize_qual(as_expr(copy(condition)), false));
    for (Node* part : each<Node>(conjuncts(condition))) {
      if (!is_true(part)) result = lappend(result, part);
    }
  }
  return result;
}

void add_item(JoinGroup& group, const Node* item);

JoinGroup* group_for(const Node* item) {
  auto* group = create<JoinGroup>();
  add_item(*group, item);
  return group;
}

void add_item(JoinGroup& group, const Node* item) {
  check_stack_depth();
  if (const RangeTblRef* table = as<RangeTblRef>(item)) {
    group.tables = bms_add_member(group.tables, table->rtindex);
    return;
  }
  if (const FromExpr* from = as<FromExpr>(item)) {
    for (Node* member : each<Node>(from->fromlist)) add_item(group, member);
    group.conditions = list_concat(group.conditions, split_conditions(from->quals));
    return;
  }
  const JoinExpr* join = cast<JoinExpr>(item);
  List* conditions = split_conditions(join->quals);
  if (join->jointype == JOIN_FULL) {
    group.full.push_back({{group_for(join->larg), group_for(join->rarg)}, conditions});
    return;
  }
  const bool mirrored = join->jointype == JOIN_RIGHT;
  add_item(group, mirrored ? join->rarg : join->larg);
  if (join->jointype == JOIN_INNER) {
    add_item(group, join->rarg);
    group.conditions = list_concat(group.conditions, conditions);
    return;
  }
  JoinGroup* optional = group_for(mirrored ? join->larg : join->rarg);
  optional->conditions = list_concat(optional->conditions, conditions);
  group.optional.push_back(optional);
}

// Whether each table comes after those that it refers to, in the order that a group implies.
bool is_well_ordered(const Query* query, const JoinGroup& group, Relids before) {
  before = bms_union(before, group.tables);
  for (int table = -1; (table = bms_next_member(group.tables, table)) >= 0;) {
    if (!bms_is_subset(tables_of_entry(rte_at(query, table)), before)) return false;
  }
  if (group.tables == nullptr && group.full.empty()) return false;
  for (const FullJoin& join : group.full) {
    for (const JoinGroup* side : join.sides) {
      if (!is_well_ordered(query, *side, nullptr)) return false;
    }
  }
  return std::ranges::all_of(group.optional, [&](const JoinGroup* optional) {
    return is_well_ordered(query, *optional, before);
  });
}

bool read_grouping_sets(Block& block) {
  const Query* query = block.query;
  if (query->groupingSets == NIL) return true;
  const List* sets =
      expand_grouping_sets(query->groupingSets, query->groupDistinct, max_grouping_sets);
  for (List* set : each<List>(sets)) {
    Relids positions = nullptr;
    int position = 0;
    for (const SortGroupClause* key : each<SortGroupClause>(query->groupClause)) {
      if (list_member_int(set, static_cast<int>(key->tleSortGroupRef))) {
        positions = bms_add_member(positions, position);
      }
      ++position;
    }
    block.sets.push_back(positions);
  }
  return sets != NIL;
}

// ORDER BY ... USING can give a GROUP BY or a DISTINCT another equality.
bool uses_default_equality(const List* clauses, const Query* query) {
  for (SortGroupClause* clause : each<SortGroupClause>(clauses)) {
    const Oid type = exprType(get_sortgroupclause_expr(clause, query->targetList));
    if (clause->eqop != lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr) return false;
  }
  return true;
}

bool is_volatile_before_outputs(const Block& block) {
  const Query* query = block.query;
  Query rows = *query;
  rows.targetList = block.keys;
  return contain_volatile_functions(as_node(&rows)) ||
         any_node(query->targetList, [](Node* node, int) {
           return IsA(node, Aggref) && contain_volatile_functions(node);
         });
}

// Whether a grouping or window key returns a set, which multiplies the rows before they are
// grouped.
bool expands_before_outputs(const Block& block) {
  List* keys = block.keys;
  for (const WindowClause* window : each<WindowClause>(block.query->windowClause)) {
    const List* clauses = list_concat_copy(window->partitionClause, window->orderClause);
    keys = list_concat_copy(keys, clause_expressions(clauses, block.query));
  }
  return expression_returns_set(as_node(keys));
}

bool only_groups(const Query* query) {
  return (query->hasAggs || query->groupClause != NIL) && query->groupingSets == NIL &&
         !query->hasWindowFuncs && !query->hasTargetSRFs && query->distinctClause == NIL &&
         query->sortClause == NIL && !has_limit(query) && query->cteList == NIL &&
         query->rowMarks == NIL && !contain_volatile_functions(as_node(query));
}

}  // namespace

List* clause_expressions(const List* clauses, const Query* query) {
  return get_sortgrouplist_exprs(const_cast<List*>(clauses), query->targetList);
}

Block* make_block(Query* query) {
  if (query->commandType != CMD_SELECT || query->setOperations != nullptr ||
      query->rowMarks != NIL || query->hasModifyingCTE) {
    return nullptr;
  }
  auto* block = create<Block>();
  block->query = query;
  block->from = group_for(as_node(query->jointree));
  block->grouped = has_grouping(query);
  block->keys = clause_expressions(query->groupClause, query);
  if (!read_grouping_sets(*block) || is_volatile_before_outputs(*block) ||
      expands_before_outputs(*block) || !uses_default_equality(query->groupClause, query) ||
      !uses_default_equality(query->distinctClause, query)) {
    return nullptr;
  }
  const bool has_groups_only_with_rows = block->keys != NIL && block->sets.empty();
  for (Node* condition : each<Node>(split_conditions(query->havingQual))) {
    const bool movable =
        has_groups_only_with_rows && !has_aggregate(condition) && !has_sublink(condition);
    List*& list = movable ? block->from->conditions : block->having;
    list = lappend(list, condition);
  }
  block->from->reduce();
  const bool reads_only_tables = bms_is_subset(tables_of(query), block->from->all_tables());
  return reads_only_tables && is_well_ordered(query, *block->from, nullptr) ? block : nullptr;
}

Query* wrap_set_operation(const Query* query) {
  Query* inner = copy(query);
  List* order = std::exchange(inner->sortClause, NIL);
  Node* count = std::exchange(inner->limitCount, nullptr);
  Node* offset = std::exchange(inner->limitOffset, nullptr);
  const LimitOption option = std::exchange(inner->limitOption, make_select()->limitOption);
  IncrementVarSublevelsUp(as_node(inner), 1, 1);

  Query* outer = make_select();
  const int table = add_from(outer, subquery_entry(inner));
  for (TargetEntry* output : each<TargetEntry>(inner->targetList)) {
    TargetEntry* repeated = flatCopyTargetEntry(output);
    repeated->expr = as_expr(makeVarFromTargetEntry(table, output));
    outer->targetList = lappend(outer->targetList, repeated);
    output->ressortgroupref = 0;
  }
  outer->sortClause = order;
  outer->limitCount = count;
  outer->limitOffset = offset;
  outer->limitOption = option;
  return outer;
}

Query* merge_with_grouping(const Query* query) {
  if (list_length(query->rtable) != 1 || list_length(query->jointree->fromlist) != 1 ||
      has_grouping(query) || query->hasSubLinks || query->cteList != NIL ||
      !IsA(linitial(query->jointree->fromlist), RangeTblRef)) {
    return nullptr;
  }
  const RangeTblEntry* entry = rte_at(query, 1);
  if (entry->rtekind != RTE_SUBQUERY || entry->security_barrier || entry->securityQuals != NIL ||
      !only_groups(entry->subquery)) {
    return nullptr;
  }
  Query* inner = copy(entry->subquery);
  IncrementVarSublevelsUp(as_node(inner), -1, 1);
  Query outer = *query;
  outer.rtable = NIL;
  bool whole_row = false;
  auto* merged = cast<Query>(replace_nodes(&outer, [&](Node* node, int) -> Node* {
    const Var* var = as<Var>(node);
    if (var == nullptr || var->varlevelsup != 0) return nullptr;
    whole_row = whole_row || var->varattno == 0;
    return whole_row ? node
                     : as_node(copy(get_tle_by_resno(inner->targetList, var->varattno)->expr));
  }));
  if (whole_row) return nullptr;

  merged->havingQual = make_and_qual(inner->havingQual, merged->jointree->quals);
  merged->rtable = inner->rtable;
  merged->jointree = inner->jointree;
  merged->hasAggs = inner->hasAggs;
  merged->hasSubLinks = inner->hasSubLinks;
  for (SortGroupClause* key : each<SortGroupClause>(inner->groupClause)) {
    Node* expr = get_sortgroupclause_expr(key, inner->targetList);
    const auto resno = static_cast<AttrNumber>(list_length(merged->targetList) + 1);
    TargetEntry* junk = makeTargetEntry(as_expr(expr), resno, nullptr, true);
    merged->targetList = lappend(merged->targetList, junk);
    SortGroupClause* moved = copy(key);
    moved->tleSortGroupRef = assignSortGroupRef(junk, merged->targetList);
    merged->groupClause = lappend(merged->groupClause, moved);
  }
  // With no aggregate left, only a HAVING would keep it to one row.
  const bool still_groups = merged->groupClause != NIL || has_aggregate(merged->targetList) ||
                            has_aggregate(merged->havingQual);
  return still_groups ? merged : nullptr;
}

}  // namespace livemv
