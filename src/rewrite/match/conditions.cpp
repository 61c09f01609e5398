// The query's conditions must imply the view's, and those that the view's do not imply are applied
// to its rows.
//     view:  WHERE price >= 20 AND channel LIKE '%p%'
//     query: WHERE price BETWEEN 30 AND 40 AND channel LIKE '%p%'
//     reads: WHERE price BETWEEN 30 AND 40
// A condition is written with the help of the view's conditions and of those that were written
// before it, and never of itself: `a = b` must not become `a = a`.
#include "analysis/aggregate/weighting.hpp"
#include "analysis/form/safety.hpp"
#include "analysis/proof/join_keys.hpp"
#include "analysis/proof/keys.hpp"
#include "pg/catalogs.hpp"
#include "rewrite/match/draft.hpp"

namespace livemv::match {
namespace {

using Step = Filter::Step;

Facts facts_of(Draft& draft, const List* conditions) {
  return {&draft.pairing.scope, draft.pairing.present, conditions};
}

// Moves each condition that can be written, or that need not be, from `pending` to `known`.
void apply_in_passes(Draft& draft, List*& pending, List*& known, Vector<Filter>& filters) {
  for (bool first = true; pending != NIL; first = false) {
    const Translator translator(draft, facts_of(draft, known));
    List* left = NIL;
    for (Node* condition : each<Node>(pending)) {
      if (!translator.facts().implies(condition)) {
        Node* written = translator.translate(condition);
        if (written == nullptr) {
          left = lappend(left, condition);
          continue;
        }
        const int tables = first ? bms_num_members(tables_of(condition)) : PG_INT32_MAX;
        filters.push_back({written, Step::where, tables});
      }
      known = lappend(known, condition);
    }
    if (list_length(std::exchange(pending, left)) == list_length(left)) return;
  }
}

// The filters in terms of the view's own tables. Under a policy only the security quals count: the
// others may come after an expression that leaks.
List* as_defined(const Draft& draft, const Vector<Filter>& filters) {
  List* conditions = NIL;
  for (const Filter& filter : filters) {
    if (draft.pairing.is_under_policy && !is_security_qual(draft, filter)) continue;
    conditions =
        lappend(conditions, replace_nodes(filter.condition, [&](Node* node, int depth) -> Node* {
                  for (const Column& column : draft.layout.columns) {
                    if (depth == 0 && equal(node, column.stored)) return column.definition;
                  }
                  return nullptr;
                }));
  }
  return conditions;
}

// Whether this part must be present because a later part is, whose join condition fails without it.
bool follows_from_later(const Pairing& pairing, const Presence& presence) {
  bool follows = false;
  for (const Presence& other : pairing.presences) {
    if (other.before == nullptr || other.outputs != NIL) return false;
    follows = follows ||
              (&other > &presence &&
               bms_overlap(tables_required_by(other.group->conditions), presence.group->tables));
  }
  return follows;
}

// Keeps only the stored rows in which a part of an outer join is present.
bool require_presence(Draft& draft, const Presence& presence) {
  if (draft.layout.counted == &presence || follows_from_later(draft.pairing, presence)) return true;
  Pairing& pairing = draft.pairing;
  Relids tables = presence.group->all_tables();
  const Facts facts = facts_of(draft, pairing.view->from->conditions);
  for (const Column& column : draft.layout.columns) {
    if ((column.kind == Kind::exact || column.kind == Kind::spelling) &&
        is_null_without(definition_before(presence, column), tables) &&
        facts.not_null(column.definition)) {
      draft.filters.push_back(
          {make_null_test(column.stored, IS_NOT_NULL), Step::rows_of_layout, 0});
      return true;
    }
  }
  Relids required =
      bms_difference(tables_required_by(as_defined(draft, draft.filters)), draft.rejoined);
  // Once its other tables are dropped, the part's columns stand for theirs, which are not NULL.
  const bool has_own_columns = std::ranges::none_of(
      pairing.presences, [](const Presence& other) { return other.outputs != NIL; });
  if (has_own_columns && bms_overlap(required, tables)) {
    // The filters now also stand for the join, so one that may raise an error must run after the
    // others.
    for (Filter& filter : draft.filters) filter.tables = std::max(filter.tables, 2);
    return true;
  }

  if (const auto tests = has_own_columns
                             ? presence_conditions(pairing.scope, *presence.group, presence.before)
                             : std::nullopt) {
    const Translator bare(draft, {&pairing.scope, pairing.always_present, NIL});
    if (Node* test = bare.translate(all_of(*tests))) {
      draft.filters.push_back({test, Step::rows_of_layout, 0});
      return true;
    }
  }
  return pairing.reject(MatchStep::conditions,
                        "no column of the view tells whether its outer join found a row of %s",
                        pairing.scope.entry(bms_next_member(tables, -1)));
}

bool check_view_conditions(Draft& draft, const List* premises) {
  if (draft.pairing.view->from->conditions == NIL) return true;
  const Facts asked = facts_of(draft, list_concat_copy(premises, draft.pairing.policies));
  for (Node* condition : each<Node>(draft.pairing.view->from->conditions)) {
    if (asked.implies(condition)) continue;
    if (!draft.split) {
      return draft.pairing.reject(
          MatchStep::conditions,
          "the view has only the rows where %s, which the query does not imply", condition);
    }
    draft.boundary = lappend(draft.boundary, condition);
  }
  return true;
}

// Both arms of a split match can have a copy of such a condition, even if it has a subquery.
bool is_bound_on_time(const Node* condition) {
  const std::optional<Comparison> test = as_comparison(condition);
  return test && test->is_bound() && test->family == default_family(DATEOID) &&
         (is_fixed(test->left) || is_fixed(test->right)) &&
         !has_sublink(is_fixed(test->left) ? test->right : test->left);
}

// A bound that cuts a stored time bucket leaves that bucket to the sources.
bool round_to_buckets(Draft& draft, const List* pending, const List* known) {
  const Translator translator(draft, facts_of(draft, known));
  for (Node* condition : each<Node>(pending)) {
    const List* rounded = translator.whole_buckets(condition);
    if (rounded == NIL) return false;
    for (Node* edge : each<Node>(rounded)) {
      Node* written = translator.translate(edge);
      if (written == nullptr) return false;
      draft.boundary = lappend(draft.boundary, edge);
      draft.edges = lappend(draft.edges, edge);
      draft.view_arm_filters.push_back({written, Step::where, 1});
    }
  }
  return true;
}

// Whether the query's result depends only on whether some row of a stored group passes, and not on
// which rows do.
bool needs_any_row_of_group(const Draft& draft, const Translator& translator) {
  const Pairing& pairing = draft.pairing;
  const Block& view = *pairing.view;
  // A key, and what is computed from it, may be stored as a row that does not pass spells it.
  for (const Node* key : each<Node>(draft.layout.keys)) {
    if (!has_one_spelling(key)) return false;
  }
  const auto varies_in_group = [&](Node* node, int depth) {
    const auto* call = as<Aggref>(node);
    return call != nullptr && std::cmp_equal(call->agglevelsup, depth) &&
           (depth > 0 || !ignores_duplicates(call) || replace_operands(call, [&](Node* part) {
                                                        return translator.translate(part);
                                                      }) == nullptr);
  };
  return !draft.split && !draft.is_nullable() && pairing.presences.empty() &&
         !pairing.is_under_policy && pairing.query->sets.empty() && view.having == NIL &&
         !view.query->hasWindowFuncs && !cuts_rows(view.query) &&
         ignores_repeated_rows(*pairing.query, pairing.duplicates_matter) &&
         !any_node(list_of(pairing.query->query->targetList, pairing.query->having),
                   varies_in_group);
}

// Some row of a group has  t > X  just if  max(t) > X. That does not hold for two bounds at once.
bool apply_to_extreme(Draft& draft, const Node* bound, const List* known) {
  std::optional<Comparison> test = as_comparison(bound);
  if (!test || !test->is_bound() || OidIsValid(test->collation)) return false;
  if (!bms_is_empty(tables_of(test->right))) {
    std::swap(test->left, test->right);
    test->strategy = BTCommuteStrategyNumber(test->strategy);
  }
  if (!bms_is_empty(tables_of(test->right)) || has_sublink(bound)) return false;
  // Where the clock jumps forward, a later timestamp can be an earlier instant.
  if (exprType(test->left) == TIMESTAMPOID && getBaseType(exprType(test->right)) == TIMESTAMPTZOID)
    return false;
  const char* extreme = test->strategy > BTEqualStrategyNumber ? "max" : "min";
  for (const Column& column : draft.layout.columns) {
    const auto* call = as<Aggref>(column.definition);
    if (call == nullptr || !is_built_in(call->aggfnoid) || call->aggfilter != nullptr ||
        !equal(sole_argument(call), test->left) || call->aggtype != exprType(test->left) ||
        strcmp(get_func_name(call->aggfnoid), extreme) != 0) {
      continue;
    }
    Node* written = make_comparison(column.stored, test->strategy, test->right);
    if (written == nullptr ||
        !needs_any_row_of_group(draft, Translator(draft, facts_of(draft, known)))) {
      return false;
    }
    // Conditions of equal cost run in order, and the bound may be what keeps another from failing.
    const auto may_fail = [](const Filter& filter) { return may_raise(filter.condition); };
    draft.filters.insert(std::ranges::find_if(draft.filters, may_fail), {written, Step::where, 1});
    return true;
  }
  return false;
}

bool translate_clause(Draft& draft, const Translator& translator, List*& clause) {
  if (clause == NIL) return true;
  Node* written = translator.translate(clause);
  if (written == nullptr)
    return draft.reject_missing(MatchStep::conditions, "the view lacks %s, which a join needs",
                                clause);
  clause = cast<List>(written);
  return true;
}

// Rewrites the ON clauses and lateral entries. They are evaluated before WHERE, so their
// translation must not assume its conditions.
bool translate_other_joins(Draft& draft, const Facts& covered) {
  const Translator within(draft, covered);
  const Translator outside(draft, covered.above_outer_join(draft.pairing.covered),
                           Translator::Mode::nullable);
  Relids inner_tables = draft.host->all_tables();
  bool succeeded = true;
  draft.from->for_each([&](JoinGroup& group) {
    const bool is_inside = bms_is_subset(group.all_tables(), inner_tables);
    const Translator& translator = is_inside ? within : outside;
    if (&group != draft.host && !bms_overlap(group.tables, draft.rejoined)) {
      succeeded = succeeded && translate_clause(draft, translator, group.conditions);
    }
    for (FullJoin& join : group.full)
      succeeded = succeeded && translate_clause(draft, translator, join.conditions);
    for (int table = -1; succeeded && (table = bms_next_member(group.tables, table)) >= 0;) {
      if (table == draft.pairing.view_entry || !draft.pairing.scope.entry(table)->lateral) continue;
      const RangeTblEntry* entry = draft.pairing.scope.entry(table);
      const Node* written = translator.translate(holding(entry));
      succeeded = written != nullptr ||
                  draft.reject_missing(MatchStep::conditions,
                                       "the view lacks %s, which a lateral item needs", entry);
      if (succeeded)
        lfirst(list_nth_cell(draft.rtable, table - 1)) = rte_at(cast<Query>(written), 1);
    }
  });
  return succeeded;
}

// Returns the query's conditions on this table alone, if any condition may raise an error. A table
// that is joined back must apply them again, or that condition could see rows which the query never
// showed it.
List* guards_of(const Pairing& pairing, int table) {
  const Block& query = *pairing.query;
  const auto is_lateral = [](Node* node, int) {
    return IsA(node, RangeTblEntry) && cast<RangeTblEntry>(node)->lateral;
  };
  bool is_risky = any_node(query.query, is_lateral);
  query.from->for_each_clause([&](List*& clause) { is_risky = is_risky || may_raise(clause); });
  if (!is_risky) return NIL;
  return conditions_within(query.from->group_of(table)->conditions, bms_make_singleton(table));
}

}  // namespace

bool join_back(Draft& draft, int table) {
  Pairing& pairing = draft.pairing;
  const RangeTblEntry* entry = pairing.scope.entry(table);
  if (entry->rtekind != RTE_RELATION) return false;
  const bool is_inner = bms_is_member(table, pairing.present);
  const Translator translator(draft, facts_of(draft, pairing.view->from->conditions));
  for (const UniqueKey& key : unique_keys(entry->relid, entry->inh)) {
    List* conditions = NIL;
    for (const AttrNumber attno : key.columns) {
      Var* column = pairing.scope.column(table, attno);
      const bool identifies = key.not_null || translator.facts().not_null(column);
      Node* value = identifies ? translator.translate(column, Use::compare) : nullptr;
      Node* condition =
          value != nullptr ? make_comparison(column, BTEqualStrategyNumber, value) : nullptr;
      if (condition == nullptr) break;
      conditions = lappend(conditions, condition);
    }
    if (list_length(conditions) != static_cast<int>(key.columns.size())) continue;
    conditions = list_concat(guards_of(pairing, table), conditions);
    if (is_inner) {
      draft.host->tables = bms_add_member(draft.host->tables, table);
      draft.join_backs = list_concat(draft.join_backs, conditions);
    } else {
      auto* optional = create<JoinGroup>(bms_make_singleton(table));
      optional->conditions = conditions;
      const auto is_rejoined = [&](const JoinGroup* group) {
        return bms_overlap(group->tables, draft.rejoined);
      };
      draft.host->optional.insert(std::ranges::find_if_not(draft.host->optional, is_rejoined),
                                  optional);
    }
    draft.rejoined = bms_add_member(draft.rejoined, table);
    pairing.scope.relied_on.insert(entry->relid);
    return true;
  }
  return false;
}

bool match_conditions(Draft& draft) {
  Pairing& pairing = draft.pairing;
  const List* own = std::exchange(draft.host->conditions, NIL);
  List* others = NIL;
  for (Node* condition : each<Node>(own)) {
    const bool can_be_copied =
        !draft.split || !(has_outer_reference(condition) ||
                          (has_sublink(condition) && !is_bound_on_time(condition)));
    List*& list = bms_is_subset(tables_of(condition), pairing.covered) && can_be_copied
                      ? draft.covered_conditions
                      : others;
    list = lappend(list, condition);
  }
  if (!check_view_conditions(
          draft, draft.split ? draft.covered_conditions : list_concat_copy(own, pairing.context))) {
    return false;
  }

  Vector<Filter>& on_view = draft.split ? draft.view_arm_filters : draft.filters;
  for (Node* condition : each<Node>(draft.layout.filter))
    on_view.push_back({condition, Step::rows_of_layout, 0});
  List* known = list_copy(pairing.view->from->conditions);
  List* pending = list_copy(draft.covered_conditions);
  if (!apply_policies(draft, known, on_view)) return false;
  apply_in_passes(draft, pending, known, on_view);
  if (draft.split) {
    if (!round_to_buckets(draft, std::exchange(pending, NIL), known) || draft.boundary == NIL)
      return false;
    known = list_concat_copy(pairing.policies, draft.covered_conditions);
  }
  const Facts covered = facts_of(draft, known);
  const int known_of_covered = list_length(known);

  pending = list_concat(pending, others);
  apply_in_passes(draft, pending, known, draft.filters);
  if (list_length(pending) == 1 && apply_to_extreme(draft, nth<Node>(pending, 0), known))
    pending = NIL;
  if (pending != NIL) {
    Translator(draft, facts_of(draft, known)).translate(linitial(pending));
    return draft.reject_missing(MatchStep::conditions,
                                "the view lacks %s, which the query filters or joins on",
                                linitial(pending));
  }
  for (const Presence& presence : pairing.presences) {
    if (!require_presence(draft, presence)) return false;
  }
  draft.inside = create<Translator>(
      draft, list_length(known) == known_of_covered ? covered : facts_of(draft, known));
  draft.above = draft.is_nullable()
                    ? create<Translator>(draft, covered.above_outer_join(pairing.covered),
                                         Translator::Mode::nullable)
                    : draft.inside;
  return translate_other_joins(draft, covered);
}

// The planner orders one scan's conditions by cost alone. In the query as written, a condition on a
// join or on a group could not be reached by a row that a table's own conditions reject.
List* in_safe_order(Vector<Filter> filters, int view_entry) {
  const auto rank = [](const Filter& filter) {
    return std::pair{filter.step, may_raise(filter.condition) ? std::max(filter.tables, 1) : 0};
  };
  List* conditions = NIL;
  for (const Filter& filter : filters) {
    const auto [step, risk] = rank(filter);
    // A subquery in WHERE stays bare, so that the planner can still join it.
    const auto is_on_view = [&](const Node* condition) {
      return (filter.step == Step::having || !has_sublink(condition)) &&
             bms_equal(tables_of(condition), bms_make_singleton(view_entry));
    };
    Vector<std::pair<std::pair<Step, int>, Node*>> guards;
    for (const Filter& other :
         risk > 0 && is_on_view(filter.condition) ? filters : Vector<Filter>()) {
      const bool comes_first =
          other.step < step ||
          (other.step == step && (risk > 1 || step == Step::having) && rank(other).second < risk);
      if (!comes_first || !is_on_view(other.condition)) continue;
      const auto after = [&](const auto& guard) { return guard.first > rank(other); };
      guards.emplace(std::ranges::find_if(guards, after), rank(other), other.condition);
    }
    Node* condition = filter.condition;
    for (size_t i = guards.size(); i > 0; --i) {
      condition = make_case(guards[i - 1].second, condition, makeBoolConst(false, false));
    }
    if (!is_true(condition)) conditions = lappend(conditions, condition);
  }
  return conditions;
}

}  // namespace livemv::match
