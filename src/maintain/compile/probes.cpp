// A row of a leaf can affect a slice only together with rows of other leaves that meet certain
// conditions. A probe joins the leaf to the key's leaf through those. Leaving a condition out only
// gives more keys, so whatever is in doubt is left out.
//
//   SELECT c.id FROM customers c LEFT JOIN orders o ON o.customer = c.id AND o.paid
//   WHERE c.active AND o.id IS NULL                                          -- key: c.id
//
//   customers  SELECT c.id FROM customers c WHERE c.active
//   orders     SELECT c.id FROM orders o, customers c
//              WHERE o.customer = c.id AND o.paid AND c.active
//
// 1. Going down the join tree, and into subqueries, gather the conditions that a row must meet.
// 2. On entering a side that an outer join nulls, forget those that mention that side. An order
//    matters although it fails `o.id IS NULL`: it takes away the row that passed.
// 3. A condition on a leaf of another such side holds of a real row only if it is strict in that
//    leaf. Then that side's own conditions hold too.
// 4. Keep the leaves on a shortest path to the key's, and the conditions among them.
#include "maintain/compile/probes.hpp"

#include "analysis/form/join_tree.hpp"
#include "analysis/time/clock_tests.hpp"
#include "maintain/compile/compiler.hpp"
#include "maintain/compile/from_clause.hpp"
#include "maintain/compile/in_subqueries.hpp"
#include "pg/clauses.hpp"

namespace livemv {
namespace {

// Leaves of all levels are numbered from 1, and conditions are written in those numbers.
struct Condition {
  Node* expr;
  Set<int> leaves;
};
using Conditions = Vector<const Condition*>;

// A side that an outer join nulls.
struct Side {
  Conditions conditions;  // that its real rows meet
  Set<int> leaves;        // with the other side's, for a FULL JOIN
};

// What is known of a place in the query.
struct Place {
  Conditions all;
  Conditions any;  // one of these holds too, unless there are none
  Vector<const Side*> sides;
};

struct Leaf {
  const RangeTblEntry* entry;
  Place place;
};

struct Level {
  const Query* query;
  const Level* outer;
  Vector<int> leaf_at;  // by range table index; 0 if it is no leaf
};

bool overlap(const Set<int>& left, const Set<int>& right) {
  return std::any_of(left.begin(), left.end(), [&](int leaf) { return right.contains(leaf); });
}

Conditions without(const Conditions& conditions, const Set<int>& leaves) {
  Conditions kept;
  for (const Condition* condition : conditions) {
    if (!overlap(condition->leaves, leaves)) kept.push_back(condition);
  }
  return kept;
}

void append(Conditions& to, const Conditions& more) {
  to.insert(to.end(), more.begin(), more.end());
}

class ProbeFinder {
 public:
  explicit ProbeFinder(const Program& program) : program_(program) {}

  Vector<Probe> run(const Query* query, const List* key) {
    const Level top = enter(query, nullptr);
    visit_query(top, {});
    const Condition* numbered_key = renumber(key, top);
    if (numbered_key == nullptr || numbered_key->leaves.size() != 1) {
      elog(ERROR, "a slice's key is not over one leaf");
    }
    Vector<Probe> probes;
    for (int number = 1; number <= std::ssize(leaves_); ++number) {
      const Place& place = leaf(number).place;
      if (place.any.empty()) probes.push_back(probe(number, place.all, *numbered_key));
      for (const Condition* alternative : place.any) {
        Conditions conditions = place.all;
        conditions.push_back(alternative);
        probes.push_back(probe(number, conditions, *numbered_key));
      }
    }
    return probes;
  }

 private:
  Leaf& leaf(int number) { return leaves_[number - 1]; }

  Level enter(const Query* query, const Level* outer) {
    Level level{query, outer, {0}};
    for (const RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
      const bool is_leaf = program_.input_of(entry).has_value();
      if (is_leaf) leaves_.push_back({entry, {}});
      level.leaf_at.push_back(is_leaf ? static_cast<int>(leaves_.size()) : 0);
    }
    return level;
  }

  // Null if the expression reads anything but leaves, such as the clock.
  static const Condition* renumber(const void* expr, const Level& level) {
    auto* condition = create<Condition>(copy(as_node(expr)));
    const bool unusable = any_node(condition->expr, [&](Node* node, int /*depth*/) {
      Var* var = as<Var>(node);
      if (var == nullptr) {
        return IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, GroupingFunc) ||
               IsA(node, Param);
      }
      const Level* owner = &level;
      for (; var->varlevelsup > 0; --var->varlevelsup) owner = owner->outer;
      var->varno = owner->leaf_at[var->varno];
      condition->leaves.insert(var->varno);
      return var->varno == 0;
    });
    return unusable || reads_clock(expr) ? nullptr : condition;
  }

  static Conditions renumber_all(const List* clauses, const Level& level) {
    Conditions conditions;
    for (const Node* conjunct : each<Node>(clauses)) {
      if (const Condition* condition = renumber(conjunct, level)) conditions.push_back(condition);
    }
    return conditions;
  }

  // What every row of a join tree node meets.
  static Conditions holds(const Node* node, const Level& level) {
    return renumber_all(required_conditions_of(node), level);
  }

  // The place inside `side`, where the leaves under `nulled` may turn out to be NULLs.
  static Place inside(const Place& place, const Node* nulled, Conditions met, const Level& level) {
    auto* side = create<Side>(std::move(met));
    for (const RangeTblRef* item : nodes_in<RangeTblRef>(nulled, 0))
      side->leaves.insert(level.leaf_at[item->rtindex]);
    Place result{without(place.all, side->leaves), without(place.any, side->leaves), place.sides};
    if (result.any.size() != place.any.size()) result.any.clear();
    append(result.all, side->conditions);
    result.sides.push_back(side);
    return result;
  }

  void visit_query(const Level& level, const Place& outside) {
    const Query* query = level.query;
    Place rows = outside;
    append(rows.all, holds(as_node(query->jointree), level));
    visit_joins(as_node(query->jointree), level, rows);

    Relids joined = tables_in(query->jointree);
    for (int rtindex = 1; rtindex <= list_length(query->rtable); ++rtindex) {
      if (!bms_is_member(rtindex, joined)) visit_entry(rtindex, level, outside);
    }
    for (const CommonTableExpr* cte : each<CommonTableExpr>(query->cteList)) {
      visit_query(enter(cast<Query>(cte->ctequery), &level), outside);
    }
    // An aggregate may give a row although FROM gave none.
    const bool from_rows =
        !is_grouped(query) || (query->groupClause != NIL && query->groupingSets == NIL);
    visit_sublinks(list_of(query->targetList, query->havingQual), level,
                   from_rows ? rows : outside);
    visit_sublinks(list_of(query->limitCount, query->limitOffset, query->windowClause), level,
                   outside);
  }

  // `place` already has what the node's rows meet.
  void visit_joins(const Node* node, const Level& level, const Place& place) {
    check_stack_depth();
    if (const auto* item = as<RangeTblRef>(node)) return visit_entry(item->rtindex, level, place);
    if (const auto* from = as<FromExpr>(node)) {
      for (const Node* child : each<Node>(from->fromlist)) visit_joins(child, level, place);
      return visit_sublinks(from->quals, level, place, true);
    }
    const auto* join = cast<JoinExpr>(node);
    if (join->jointype == JOIN_FULL) {
      visit_joins(join->larg, level, inside(place, node, holds(join->larg, level), level));
      visit_joins(join->rarg, level, inside(place, node, holds(join->rarg, level), level));
      return visit_sublinks(join->quals, level, inside(place, node, {}, level), true);
    }
    visit_joins(join->larg, level, place);
    Place right = place;
    if (join->jointype != JOIN_INNER) {
      Conditions met = renumber_all(conjuncts(join->quals), level);
      append(met, holds(join->rarg, level));
      right = inside(place, join->rarg, met, level);
    }
    visit_joins(join->rarg, level, right);
    visit_sublinks(join->quals, level, right, true);
  }

  void visit_entry(int rtindex, const Level& level, const Place& place) {
    const RangeTblEntry* entry = rte_at(level.query, rtindex);
    if (level.leaf_at[rtindex] != 0) leaf(level.leaf_at[rtindex]).place = place;
    if (entry->rtekind == RTE_SUBQUERY) visit_query(enter(entry->subquery, &level), place);
    visit_sublinks(list_of(entry->functions, entry->tablefunc, entry->values_lists), level, place);
  }

  void visit_sublinks(const void* expr, const Level& level, const Place& place,
                      bool is_condition = false) {
    const List* required = is_condition ? conjuncts(expr) : NIL;
    for (const SubLink* link : nodes_in<SubLink>(expr, 0)) {
      const Level inner = enter(cast<Query>(link->subselect), &level);
      Place within = place;
      add_comparison(link, inner, list_member_ptr(required, link), within);
      visit_query(inner, within);
    }
  }

  // A row of `x IN (SELECT y ...)` matters only if x = y is not false; and only if it is true,
  // where NULL counts as false. `x op ALL` is the same with the opposite operator.
  void add_comparison(const SubLink* link, const Level& inner, bool null_is_false, Place& place) {
    const bool is_any = link->subLinkType == ANY_SUBLINK;
    if ((!is_any && link->subLinkType != ALL_SUBLINK) || !is_plain(inner.query) ||
        has_sublink(link->testexpr)) {
      return;
    }
    // The comparison reads the subquery's outputs as an outer WHERE would, which is step 2's case.
    const Node* test = deciding_comparison(link, inner.query->targetList);
    if (is_any && null_is_false) return append(place.all, renumber_all(conjuncts(test), inner));

    // An equality is not false if it is true or either operand is NULL, and an index can serve each
    // of those cases. Any other comparison stays one test.
    List* cases = NIL;
    if (const OpExpr* equality = leading_equality(test)) {
      cases = list_of(equality);
      for (Expr* operand : each<Expr>(equality->args)) {
        if (!is_never_null(operand, inner))
          cases = lappend(cases, make_null_test(operand, IS_NULL));
      }
    } else {
      cases = list_of(make_boolean_test(test, IS_NOT_FALSE));
    }
    Conditions alternatives;
    for (const Node* one : each<Node>(cases)) alternatives.push_back(renumber(one, inner));
    if (std::count(alternatives.begin(), alternatives.end(), nullptr) == 0)
      place.any = alternatives;
  }

  bool is_never_null(const Expr* expr, const Level& level) const {
    Var* var = copy(as<Var>(expr));
    if (var == nullptr) return false;
    const Level* owner = &level;
    for (; var->varlevelsup > 0; --var->varlevelsup) owner = owner->outer;
    // The test may be in an ON, which sees rows that the WHERE will drop.
    Query* rows = rows_of(owner->query);
    for_each_join_node(rows->jointree, [](Node* node, bool /*nullable*/) {
      if (auto* from = as<FromExpr>(node)) from->quals = nullptr;
      if (auto* join = as<JoinExpr>(node)) join->quals = nullptr;
    });
    return livemv::is_never_null(program_, rows, as_node(var));
  }

  // Step 3, for a change to leaf `changed`.
  Conditions usable(int changed, Conditions pending) {
    const Vector<const Side*>& own_sides = leaf(changed).place.sides;
    Set<const Side*> real(own_sides.begin(), own_sides.end());
    Set<int> forgotten;
    for (const Side* side : own_sides) forgotten.insert(side->leaves.begin(), side->leaves.end());

    Conditions result;
    for (size_t i = 0; i < pending.size(); ++i) {
      const Condition* condition = pending[i];
      const Bitmapset* strict = find_nonnullable_rels(condition->expr);
      const auto is_real = [&](int number) {
        const Vector<const Side*>& sides = leaf(number).place.sides;
        return bms_is_member(number, strict) ||
               std::all_of(sides.begin(), sides.end(), [&](const Side* side) {
                 return std::count(own_sides.begin(), own_sides.end(), side) > 0;
               });
      };
      if (!std::all_of(condition->leaves.begin(), condition->leaves.end(), is_real)) continue;
      result.push_back(condition);
      for (const int number : condition->leaves) {
        for (const Side* side : leaf(number).place.sides) {
          if (real.insert(side).second) append(pending, without(side->conditions, forgotten));
        }
      }
    }
    return result;
  }

  // Step 4. Empty if there is no path.
  static Set<int> path(int from, int to, const Conditions& conditions) {
    Map<int, Set<int>> reached;
    reached[from] = {from};
    Vector<int> queue{from};
    for (size_t i = 0; i < queue.size() && !reached.contains(to); ++i) {
      for (const Condition* condition : conditions) {
        if (!condition->leaves.contains(queue[i])) continue;
        Set<int> through = reached[queue[i]];
        through.insert(condition->leaves.begin(), condition->leaves.end());
        for (const int next : condition->leaves) {
          if (reached.emplace(next, through).second) queue.push_back(next);
        }
      }
    }
    return reached[to];
  }

  Probe probe(int changed, const Conditions& known, const Condition& key) {
    const Conditions conditions = usable(changed, known);
    const int anchor = *key.leaves.begin();
    Set<int> members = path(changed, anchor, conditions);
    // The NULL cases of NOT IN join nothing, and are rare.
    const bool is_selective = !members.empty() || !leaf(changed).place.any.empty();
    members.insert({changed, anchor});

    const auto position = [&](int number) {
      return static_cast<int>(members.index_of(members.find(number))) + 1;
    };
    const auto renumbered = [&](const Node* expr) {
      Node* result = copy(expr);
      for_each_var(result, [&](Var* var) { var->varno = position(var->varno); });
      return result;
    };
    Query* query = make_select();
    for (const int member : members) add_from(query, copy(leaf(member).entry));
    for (const Condition* condition : conditions) {
      if (std::includes(members.begin(), members.end(), condition->leaves.begin(),
                        condition->leaves.end())) {
        add_condition(query, renumbered(condition->expr));
      }
    }
    for (const Node* expr : each<Node>(cast<List>(key.expr))) add_output(query, renumbered(expr));
    return {query, position(changed), is_selective};
  }

  const Program& program_;
  Vector<Leaf> leaves_;
};

}  // namespace

Vector<Probe> derive_probes(const Program& program, const Query* query, const List* key) {
  return ProbeFinder(program).run(query, key);
}

}  // namespace livemv
