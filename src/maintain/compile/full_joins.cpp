// A FULL JOIN has no side to hang slices on, so a block that has one becomes the sum of two:
//
//   ... FROM a FULL JOIN b ON p
//
//   ... FROM a LEFT JOIN b ON p
//   ... FROM (b LEFT JOIN (SELECT *, true AS found FROM a) a ON p WHERE a.found IS NULL)
#include "analysis/form/flatten.hpp"
#include "analysis/form/join_tree.hpp"
#include "maintain/compile/compiler.hpp"

namespace livemv {
namespace {

// The place of a FULL JOIN that no other outer join nulls.
Node** find_full_join(Node** place) {
  check_stack_depth();
  if (auto* from = as<FromExpr>(*place)) {
    ListCell* cell = nullptr;
    foreach (cell, from->fromlist) {
      if (Node** found = find_full_join(reinterpret_cast<Node**>(&lfirst(cell)))) return found;
    }
  }
  auto* join = as<JoinExpr>(*place);
  if (join == nullptr) return nullptr;
  if (join->jointype == JOIN_FULL) return place;
  Node** found = find_full_join(&join->larg);
  return found == nullptr && join->jointype == JOIN_INNER ? find_full_join(&join->rarg) : found;
}

Node** find_full_join(Query* query) {
  return find_full_join(reinterpret_cast<Node**>(&query->jointree));
}

bool has_lateral_entry(const Query* query, const Node* tree) {
  for (const RangeTblRef* item : nodes_in<RangeTblRef>(tree, 0)) {
    if (rte_at(query, item->rtindex)->lateral) return true;
  }
  return false;
}

// Moves one side of a join into a subquery, whose first column is true. What the join compares is
// computed inside, where it is a plain column that can be indexed. Returns the subquery's index.
int extract_side(Query* query, JoinExpr* join, Node** side) {
  Relids members = tables_in(*side);
  Query* subquery = make_select();
  subquery->rtable = copy(query->rtable);
  subquery->jointree->fromlist = list_of(*side);
  add_output(subquery, makeBoolConst(true, false));

  const int rtindex = list_length(query->rtable) + 1;
  *side = make_from_item(rtindex);
  const auto exported = [&](Node* expr, int depth) {
    Var* var = makeVarFromTargetEntry(
        rtindex, nth<TargetEntry>(subquery->targetList, find_or_add_output(subquery, expr)));
    var->varlevelsup = depth;
    return as_node(var);
  };

  for (Node* condition : each<Node>(conjuncts(join->quals))) {
    ListCell* cell = nullptr;
    foreach (cell, IsA(condition, OpExpr) ? cast<OpExpr>(condition)->args : NIL) {
      Relids read = tables_of(lfirst(cell));
      if (read != nullptr && !has_sublink(lfirst(cell)) && bms_is_subset(read, members))
        lfirst(cell) = exported(as_node(lfirst(cell)), 0);
    }
  }
  for_each_var(query, [&](Var* var) {
    if (!bms_is_member(var->varno, members)) return;
    const int depth = static_cast<int>(std::exchange(var->varlevelsup, 0));
    *var = *cast<Var>(exported(as_node(var), depth));
  });
  // OFFSET 0 keeps flatten() from merging it back.
  subquery->limitOffset = as_node(makeNullConst(INT8OID, -1, InvalidOid));
  query->rtable = lappend(query->rtable, subquery_entry(subquery));
  return rtindex;
}

Query* one_way(const Query* original, bool unmatched_right) {
  Query* query = copy(original);
  Node** place = find_full_join(query);
  auto* join = cast<JoinExpr>(*place);
  join->jointype = JOIN_LEFT;
  if (unmatched_right) std::swap(join->larg, join->rarg);

  if (!IsA(join->larg, RangeTblRef)) extract_side(query, join, &join->larg);
  if (!IsA(join->rarg, RangeTblRef) || unmatched_right) {
    const int nullable = extract_side(query, join, &join->rarg);
    Node* missing = make_null_test(column_of(query, nullable, 1), IS_NULL);
    if (unmatched_right) *place = as_node(makeFromExpr(list_of(join), as_node(missing)));
  }
  // Join aliases are out of date now, and nothing refers to them.
  for (RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) entry->joinaliasvars = NIL;
  rte_at(query, join->rtindex)->jointype = JOIN_LEFT;

  query = flatten(query);  // drops the entries that moved
  for (const RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
    const Const* offset = entry->subquery ? as<Const>(entry->subquery->limitOffset) : nullptr;
    if (offset != nullptr && offset->constisnull) entry->subquery->limitOffset = nullptr;
  }
  return query;
}

}  // namespace

std::optional<InputId> Compiler::split_full_join(Query* query) {
  Node** place = find_full_join(query);
  if (place == nullptr || has_lateral_entry(query, *place)) return std::nullopt;
  Query* left = lower(one_way(query, false));
  return add_linear({left, lower(one_way(query, true))});
}

}  // namespace livemv
