// Merges subqueries into their parent. A subquery's FROM takes its place in the join tree, its
// outputs replace the Vars that read them, and its WHERE rises to the nearest place where it means
// the same: the ON of the LEFT JOIN that nulls it, or else the parent's WHERE.
//
//   FROM a LEFT JOIN (SELECT k, x + 1 AS y FROM b WHERE x > 0) s ON s.k = a.k
//   FROM a LEFT JOIN b ON b.k = a.k AND b.x > 0          with s.y read as b.x + 1
//
// That is right because x + 1 is NULL where the join nulls b. COALESCE(x, 0) would keep s whole.
// A condition that rises comes before those that it joins, which is where the server tests it.
#include "analysis/aggregate/algebra.hpp"
#include "analysis/form/flatten.hpp"
#include "analysis/form/flatten_steps.hpp"
#include "pg/clauses.hpp"
#include "pg/memory.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"

namespace livemv {
namespace {

bool is_constant(const Node* expr) {
  return !any_node(expr, [](Node* node, int) { return IsA(node, Var) || IsA(node, SubLink); });
}

// Whether an output is NULL, and raises no error, when every column of its own level is NULL.
bool propagates_null(const Node* expr) {
  check_stack_depth();
  const auto strict_call = [](Oid function, const List* arguments) {
    bool nulled = false;
    for (Node* argument : each<Node>(arguments)) {
      if (propagates_null(argument)) {
        nulled = true;
      } else if (!is_constant(argument)) {
        return false;
      }
    }
    return nulled && func_strict(function);
  };
  if (const Var* var = as<Var>(expr)) return var->varlevelsup == 0;
  if (const auto* call = as<FuncExpr>(expr)) return strict_call(call->funcid, call->args);
  if (const auto* call = as<OpExpr>(expr)) return strict_call(get_opcode(call->opno), call->args);
  if (const auto* relabel = as<RelabelType>(expr)) return propagates_null(as_node(relabel->arg));
  if (const auto* collate = as<CollateExpr>(expr)) return propagates_null(as_node(collate->arg));
  if (const auto* field = as<FieldSelect>(expr)) return propagates_null(as_node(field->arg));
  if (const auto* coalesce = as<CoalesceExpr>(expr)) {
    for (Node* argument : each<Node>(coalesce->args)) {
      if (!propagates_null(argument)) return false;
    }
    return true;
  }
  return false;
}

bool ignores_input_order(const Query* query) {
  if (!has_grouping(query) || query->hasWindowFuncs || query->hasDistinctOn || has_limit(query)) {
    return false;
  }
  return !any_node(query, [](Node* node, int depth) {
    return IsA(node, Aggref) && level_of(node) == depth && depends_on_order(cast<Aggref>(node));
  });
}

// Where an item of the join tree stands.
struct Place {
  Node** conditions;         // where its WHERE can go, or null
  const Bitmapset* visible;  // the entries under its parent join; null at the top
  bool nullable;
  bool may_vanish;  // its parent can do without it
};

class Merger {
 public:
  explicit Merger(Query* query, bool nests = false)
      : query_(query),
        nests_(nests),
        uses_(list_length(query->rtable) + 1),
        entries_(list_length(query->rtable)) {}

  // Returns whether it merged any.
  bool run() {
    find_uses();
    merge_list(query_->jointree, {&query_->jointree->quals, nullptr, false, true});
    if (!merged_any_) return false;
    substitute_vars(query_, [&](const Var* var) -> Node* {
      const List* outputs = var->varno <= entries_ ? uses_[var->varno].merged : NIL;
      return outputs != NIL
                 ? as_node(get_tle_by_resno(const_cast<List*>(outputs), var->varattno)->expr)
                 : nullptr;
    });
    return true;
  }

 private:
  struct Use {
    Bitmapset* read = nullptr;             // the outputs that the parent reads; 0 is the whole row
    Bitmapset* read_by_sublink = nullptr;  // those that a sublink above the grouping reads
    bool retyped = false;                  // one is read as another type than it has
    List* merged = NIL;                    // the outputs, once they belong to the parent
  };

  void find_uses() {
    for_each_var(query_, [&](Var* var) {
      const RangeTblEntry* entry = rte_at(query_, var->varno);
      if (entry->rtekind != RTE_SUBQUERY) return;
      Use& use = uses_[var->varno];
      use.read = bms_add_member(use.read, var->varattno);
      const TargetEntry* output = get_tle_by_resno(entry->subquery->targetList, var->varattno);
      use.retyped |= output == nullptr || exprType(as_node(output->expr)) != var->vartype;
    });
    if (query_->groupClause == NIL || !query_->hasSubLinks) return;
    for_each_var(list_of(query_->targetList, query_->havingQual), [&](Var* var) {
      if (var->varlevelsup == 0 || var->varattno <= 0) return;
      Use& use = uses_[var->varno];
      use.read_by_sublink = bms_add_member(use.read_by_sublink, var->varattno);
    });
  }

  bool outputs_can_move(const Query* subquery, const Use& use, bool nullable) const {
    if (use.retyped) return false;
    List* seen = NIL;
    for (TargetEntry* output : each<TargetEntry>(subquery->targetList)) {
      if (!bms_is_member(output->resno, use.read)) continue;
      const Var* var = as<Var>(output->expr);
      if (nullable && !propagates_null(as_node(output->expr))) return false;
      // A sublink may read a grouping key only if that is a column.
      if (var == nullptr && bms_is_member(output->resno, use.read_by_sublink)) return false;
      if (query_->groupingSets == NIL) continue;
      // Grouping sets null each key apart, so different outputs must stay different.
      if (var == nullptr || var->varlevelsup != 0 || list_member(seen, var)) return false;
      seen = lappend(seen, output->expr);
    }
    return true;
  }

  // A join's condition must not come to read anything outside the join.
  static bool references_can_move(const Query* subquery, const Place& place) {
    if (tables_of(subquery->jointree->fromlist, 1) != nullptr) return false;
    if (place.visible == nullptr) return true;
    const List* moving = list_of(subquery->targetList, subquery->jointree->quals);
    return bms_is_subset(tables_of(moving, 1), place.visible);
  }

  bool can_merge(int index, const Place& place) const {
    const RangeTblEntry* entry = rte_at(query_, index);
    if (entry->rtekind != RTE_SUBQUERY || entry->security_barrier || entry->securityQuals != NIL) {
      return false;
    }
    const Query* subquery = entry->subquery;
    const FromExpr* from = subquery->jointree;
    return only_selects_and_joins(subquery) && (from->fromlist != NIL || place.may_vanish) &&
           (from->quals == nullptr || place.conditions != nullptr) &&
           outputs_can_move(subquery, uses_[index], place.nullable) &&
           (!entry->lateral || references_can_move(subquery, place)) &&
           (subquery->sortClause == NIL || ignores_input_order(query_)) &&
           !contain_volatile_functions(as_node(subquery)) && !has_outer_aggregate(subquery);
  }

  List* merge_entry(int index, const Place& place) {
    Query* subquery = std::exchange(rte_at(query_, index)->subquery, make_select());
    OffsetVarNodes(as_node(subquery), list_length(query_->rtable), 0);
    IncrementVarSublevelsUp(as_node(subquery), -1, 1);
    move_entries(query_, subquery, subquery->rtable);
    query_->hasSubLinks |= subquery->hasSubLinks;
    query_->hasRowSecurity |= subquery->hasRowSecurity;
    uses_[index].merged = subquery->targetList;
    merged_any_ = true;
    if (subquery->jointree->quals != nullptr) {
      *place.conditions = make_and_qual(*place.conditions, subquery->jointree->quals);
    }
    return subquery->jointree->fromlist;
  }

  Node* cross_join(const List* items) {
    Node* result = nullptr;
    for (Node* item : each<Node>(items)) {
      result =
          result != nullptr ? as_node(make_join(query_, JOIN_INNER, result, item, nullptr)) : item;
    }
    return result;
  }

  List* merge_join(JoinExpr* join, const Place& place) {
    const Bitmapset* visible = tables_in(join);
    Place left{place.conditions, visible, place.nullable, false};
    Place right = left;
    if (join->jointype == JOIN_INNER) {
      left.conditions = right.conditions = &join->quals;
      right.may_vanish = place.conditions != nullptr;
    } else if (join->jointype == JOIN_LEFT) {
      right = {&join->quals, visible, true, false};
    } else {
      left = right = {nullptr, visible, true, false};
      for (Node** side : {&join->larg, &join->rarg}) {
        if (nests_) *side = as_node(makeFromExpr(list_of(*side), nullptr));
      }
    }
    Node* own = std::exchange(join->quals, nullptr);
    join->larg = cross_join(merge(join->larg, left));
    join->rarg = cross_join(merge(join->rarg, right));
    join->quals = make_and_qual(join->quals, own);
    if (join->rarg != nullptr) return list_of(join);
    *place.conditions = make_and_qual(*place.conditions, join->quals);
    return list_of(join->larg);
  }

  void merge_list(FromExpr* from, const Place& place) {
    Node* own = std::exchange(from->quals, nullptr);
    List* items = NIL;
    for (Node* item : each<Node>(from->fromlist)) items = list_concat(items, merge(item, place));
    from->quals = make_and_qual(from->quals, own);
    from->fromlist = items;
  }

  // The items that take the place of one.
  List* merge(Node* item, const Place& place) {
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    if (JoinExpr* join = as<JoinExpr>(item)) return merge_join(join, place);
    if (FromExpr* from = as<FromExpr>(item)) {
      merge_list(from, {&from->quals, tables_in(item), place.nullable, false});
      return list_of(item);
    }
    const int index = cast<RangeTblRef>(item)->rtindex;
    return can_merge(index, place) ? merge_entry(index, place) : list_of(item);
  }

  Query* query_;
  bool nests_;        // each side of a FULL JOIN gets a FROM and a WHERE of its own
  Vector<Use> uses_;  // by range table index
  int entries_;       // how many the parent had of its own
  bool merged_any_ = false;
};

}  // namespace

Query* with_full_sides_merged(const Query* flat) {
  bool has_full_join = false;
  bool has_subquery = false;
  for (const RangeTblEntry* entry : each<RangeTblEntry>(flat->rtable)) {
    has_full_join |= entry->rtekind == RTE_JOIN && entry->jointype == JOIN_FULL;
    has_subquery |= entry->rtekind == RTE_SUBQUERY;
  }
  Query* query = has_full_join && has_subquery && flat->rowMarks == NIL ? copy(flat) : nullptr;
  if (query == nullptr || !Merger(query, true).run()) return nullptr;
  tidy_range_table(query);
  return query;
}

void merge_subqueries(Query* query) {
  if (query->rowMarks != NIL || query->setOperations != nullptr) return;
  for (RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
    if (entry->rtekind == RTE_SUBQUERY && only_selects_and_joins(entry->subquery)) {
      Merger(query).run();
      return;
    }
  }
}

}  // namespace livemv
