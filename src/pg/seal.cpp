// What the parser would have recorded, worked out from the tree alone. In
//
//   SELECT count(b.x) FROM a LEFT JOIN b ON b.k = a.k
//
// the query gets hasAggs, the join gets a range table entry, and from 16 on b.x is marked as nulled
// by that join, while b.k, which stands inside it, is not.
#include "pg/seal.hpp"

#include "pg/memory.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"

namespace livemv {
namespace {

// The server no longer uses this value.
constexpr QuerySource sealed_mark = QSRC_PARSER;

void add_join_entries(Query* query, Node* node) {
  check_stack_depth();
  if (const FromExpr* from = as<FromExpr>(node)) {
    for (Node* item : each<Node>(from->fromlist)) add_join_entries(query, item);
  } else if (JoinExpr* join = as<JoinExpr>(node)) {
    add_join_entries(query, join->larg);
    add_join_entries(query, join->rarg);
    if (join->rtindex == 0) join->rtindex = add_join_entry(query, join->jointype);
  }
}

// `levels` holds the queries around `node`, innermost last.
void set_flags(Node* node, Vector<Query*>& levels) {
  const auto visit = [&](Node* child) {
    set_flags(child, levels);
    return false;
  };
  const auto has_aggregate = [&](Index levels_up) {
    if (levels_up < levels.size()) levels[levels.size() - 1 - levels_up]->hasAggs = true;
  };
  if (Query* query = as<Query>(node)) {
    check_stack_depth();
    query->hasSubLinks = query->hasAggs = query->hasWindowFuncs = false;
    query->hasTargetSRFs = expression_returns_set(as_node(query->targetList));
    levels.push_back(query);
    walk_query(query, visit);
    levels.pop_back();
    for (RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
      query->hasTargetSRFs |= expression_returns_set(as_node(group_expressions(entry)));
    }
    return;
  }
  if (IsA(node, SubLink)) levels.back()->hasSubLinks = true;
  if (IsA(node, WindowFunc)) levels.back()->hasWindowFuncs = true;
  if (const Aggref* call = as<Aggref>(node)) has_aggregate(call->agglevelsup);
  if (const GroupingFunc* call = as<GroupingFunc>(node)) has_aggregate(call->agglevelsup);
  walk_children(node, visit);
}

#if PG_VERSION_NUM < 160000

void waive_permissions(Query* query) {
  int index = 0;
  for (RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
    if (++index != query->resultRelation) entry->requiredPerms = 0;
  }
}

#else

// The planner wants a record for every relation, even one that asks for nothing.
void waive_permissions(Query* query) {
  const List* old_records = std::exchange(query->rteperminfos, NIL);
  int index = 0;
  for (RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
    const int old = static_cast<int>(std::exchange(entry->perminfoindex, 0));
    ++index;
    if (entry->rtekind != RTE_RELATION) continue;
    RTEPermissionInfo* record = addRTEPermissionInfo(&query->rteperminfos, entry);
    if (old > 0 && old <= list_length(old_records)) {
      const auto* previous = nth<RTEPermissionInfo>(old_records, old - 1);
      if (previous->relid == entry->relid) *record = *previous;
    }
    if (index == query->resultRelation) continue;
    record->requiredPerms = 0;
#ifdef USE_ASSERT_CHECKING  // such a server insists that each record asks for something
    record->requiredPerms = ACL_SELECT;
    record->checkAsUser = BOOTSTRAP_SUPERUSERID;
#endif
  }
}

// A Var is marked with the outer joins that null its relation, less those that it stands inside.
class NullingMarker {
 public:
  void mark(Node* node) {
    if (node == nullptr) return;
    if (Query* query = as<Query>(node)) {
      mark_query(query);
    } else if (Var* var = as<Var>(node)) {
      mark_var(var);
    } else {
      walk_children(node, [&](Node* child) { return mark(child), false; });
    }
  }

 private:
  struct Level {
    Query* query;
    Bitmapset** nulled_by;  // by range table index
    Bitmapset* inside;
  };

  static void find_nulling(Node* node, Bitmapset* joins, Bitmapset** nulled_by) {
    check_stack_depth();
    if (const RangeTblRef* reference = as<RangeTblRef>(node)) {
      nulled_by[reference->rtindex] = joins;
    } else if (const FromExpr* from = as<FromExpr>(node)) {
      for (Node* item : each<Node>(from->fromlist)) find_nulling(item, joins, nulled_by);
    } else if (const JoinExpr* join = as<JoinExpr>(node)) {
      Bitmapset* more = bms_add_member(bms_copy(joins), join->rtindex);
      const bool full = join->jointype == JOIN_FULL;
      nulled_by[join->rtindex] = joins;
      find_nulling(join->larg, full || join->jointype == JOIN_RIGHT ? more : joins, nulled_by);
      find_nulling(join->rarg, full || join->jointype == JOIN_LEFT ? more : joins, nulled_by);
    }
  }

  void mark_var(Var* var) {
    if (var->varlevelsup >= levels_.size()) return;
    const Level& level = levels_[levels_.size() - 1 - var->varlevelsup];
    if (group_expressions(rte_at(level.query, var->varno)) != NIL) return;
    var->varnullingrels = bms_difference(level.nulled_by[var->varno], level.inside);
  }

  void mark_entry(int index) {
    RangeTblEntry* entry = rte_at(levels_.back().query, index);
    for (const void* part : std::initializer_list<const void*>{
             entry->subquery, entry->functions, entry->tablefunc, values_of(entry),
             entry->tablesample, entry->joinaliasvars, entry->securityQuals,
             group_expressions(entry)}) {
      mark(as_node(part));
    }
  }

  // Returns the entries that it has marked.
  Bitmapset* mark_from(Node* node) {
    check_stack_depth();
    Bitmapset* marked = nullptr;
    if (const RangeTblRef* reference = as<RangeTblRef>(node)) {
      mark_entry(reference->rtindex);
      marked = bms_make_singleton(reference->rtindex);
    } else if (const FromExpr* from = as<FromExpr>(node)) {
      for (Node* item : each<Node>(from->fromlist)) marked = bms_join(marked, mark_from(item));
      mark(from->quals);
    } else if (const JoinExpr* join = as<JoinExpr>(node)) {
      Bitmapset* outside = levels_.back().inside;
      levels_.back().inside = bms_add_member(bms_copy(outside), join->rtindex);
      marked = bms_join(mark_from(join->larg), mark_from(join->rarg));
      mark(join->quals);
      levels_.back().inside = outside;
      mark_entry(join->rtindex);
      marked = bms_add_member(marked, join->rtindex);
    }
    return marked;
  }

  void mark_query(Query* query) {
    check_stack_depth();
    auto* nulled_by = create_array<Bitmapset*>(list_length(query->rtable) + 1);
    find_nulling(as_node(query->jointree), nullptr, nulled_by);
    levels_.push_back({query, nulled_by, nullptr});
    const Bitmapset* marked = mark_from(as_node(query->jointree));
    for (int index = 1; index <= list_length(query->rtable); ++index) {
      if (!bms_is_member(index, marked)) mark_entry(index);
    }
    walk_query(
        query,
        [&](Node* part) {
          if (part != as_node(query->jointree)) mark(part);
          return false;
        },
        QTW_IGNORE_RANGE_TABLE);
    levels_.pop_back();
  }

  Vector<Level> levels_;
};

#endif

#if PG_VERSION_NUM >= 180000

// The grouping columns that every grouping set has, and that so are never nulled.
List* always_grouped(const Query* query) {
  const List* sets = expand_grouping_sets(query->groupingSets, query->groupDistinct, -1);
  List* common = nth<List>(sets, 0);
  for (const List* set : each<List>(sets)) common = list_intersection_int(common, set);
  return common;
}

// The planner tells a grouped value from the input column that it came from by this entry alone.
// Without it, HAVING would be applied below the grouping sets.
void add_group_entry(Query* query) {
  if (query->groupClause == NIL || query->hasGroupRTE) return;
  RangeTblEntry* entry = makeNode(RangeTblEntry);
  entry->rtekind = RTE_GROUP;
  entry->eref = makeAlias("*GROUP*", NIL);
  const int index = list_length(query->rtable) + 1;
  const List* common = query->groupingSets != NIL ? always_grouped(query) : NIL;

  Vector<Var*> columns;
  Map<Index, Var*> by_reference;
  for (SortGroupClause* clause : each<SortGroupClause>(query->groupClause)) {
    Node* key = copy(get_sortgroupclause_expr(clause, query->targetList));
    entry->groupexprs = lappend(entry->groupexprs, key);
    entry->eref->colnames = lappend(entry->eref->colnames, makeString(pstrdup("?column?")));
    Var* column = makeVar(index, static_cast<AttrNumber>(columns.size() + 1), exprType(key),
                          exprTypmod(key), exprCollation(key), 0);
    if (query->groupingSets != NIL &&
        !list_member_int(common, static_cast<int>(clause->tleSortGroupRef))) {
      column->varnullingrels = bms_make_singleton(index);
    }
    columns.push_back(column);
    by_reference[clause->tleSortGroupRef] = column;
  }

  const auto grouped = [&](Node* node, int depth) -> Node* {
    const auto level = static_cast<Index>(depth);
    if (const Aggref* call = as<Aggref>(node); call && call->agglevelsup == level) return node;
    if (const auto* call = as<GroupingFunc>(node); call && call->agglevelsup == level) return node;
    if (depth > 0) {
      const Var* var = as<Var>(node);
      if (var == nullptr || var->varlevelsup != level) return nullptr;
      node = copy(node);
      cast<Var>(node)->varlevelsup = 0;
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!equal(node, list_nth(entry->groupexprs, static_cast<int>(i)))) continue;
      Var* column = copy(columns[i]);
      column->varlevelsup = level;
      return as_node(column);
    }
    return nullptr;
  };
  for (TargetEntry* output : each<TargetEntry>(query->targetList)) {
    const auto key = by_reference.find(output->ressortgroupref);
    output->expr = key != by_reference.end() ? as_expr(copy(key->second))
                                             : as_expr(replace_nodes(output->expr, grouped));
  }
  query->havingQual = replace_nodes(query->havingQual, grouped);
  query->rtable = lappend(query->rtable, entry);
  query->hasGroupRTE = true;
}

#endif

// Innermost first.
void for_each_query(Node* node, FunctionRef<void(Query*)> action) {
  const auto visit = [&](Node* child) {
    for_each_query(child, action);
    return false;
  };
  if (Query* query = as<Query>(node)) {
    check_stack_depth();
    walk_query(query, visit);
    action(query);
  } else {
    walk_children(node, visit);
  }
}

}  // namespace

void reinforce_barrier(RangeTblEntry* entry) {
  if (entry->rtekind != RTE_SUBQUERY || !entry->security_barrier ||
      entry->subquery->setOperations == nullptr) {
    return;
  }
  IncrementVarSublevelsUp(as_node(entry->subquery), 1, 1);
  entry->subquery = select_all(subquery_entry(entry->subquery));
}

void seal(Query* query) {
  *query = *copy(query);
  query->querySource = sealed_mark;
  for_each_query(as_node(query), [](Query* level) {
    add_join_entries(level, as_node(level->jointree));
    waive_permissions(level);
    for (RangeTblEntry* entry : each<RangeTblEntry>(level->rtable)) reinforce_barrier(entry);
  });
  Vector<Query*> levels;
  set_flags(as_node(query), levels);
#if PG_VERSION_NUM >= 160000
  NullingMarker().mark(as_node(query));
#endif
#if PG_VERSION_NUM >= 180000
  for_each_query(as_node(query), [](Query* level) { add_group_entry(level); });
#endif
}

bool is_sealed(const Query* query) { return query->querySource == sealed_mark; }

}  // namespace livemv
