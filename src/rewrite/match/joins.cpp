// Matches outer joins. The view's rows must hold each term that the query has, and a filter on them
// must tell those terms from the others.
//     view:  sale s FULL JOIN promo m ON c             terms {s, m}, {s}, {m}
//     query: promo m LEFT JOIN sale s ON c JOIN ...    terms {s, m}, {m}
// The query always has m, so the view is narrowed to its rows in which m is present. That makes it
// a left join of s to m, like the query's. Two left joins null-extend the same rows only if their
// conditions are equivalent, so these are proved both ways.
#include "analysis/proof/join_keys.hpp"
#include "rewrite/match/pairing.hpp"

namespace livemv::match {
namespace {

// A left join of the query along a foreign key that is never NULL is an inner join.
void require_certain_lookups(Pairing& pairing, JoinGroup& group) {
  for (size_t i = 0; i < group.optional.size();) {
    const JoinGroup& optional = *group.optional[i];
    const bool wanted = bms_overlap(optional.tables, pairing.view->from->tables) &&
                        bms_overlap(group.tables, pairing.covered);
    const auto tests =
        wanted ? presence_conditions(pairing.scope, optional, group.tables) : std::nullopt;
    if (tests &&
        Facts(&pairing.scope, group.tables, conditions_within(group.conditions, group.tables))
            .implies(all_of(*tests))) {
      group.require_optional(i);
    } else {
      ++i;
    }
  }
}

// The smallest group that has all the covered tables.
JoinGroup* find_host(Pairing& pairing, JoinGroup* group, Relids outer) {
  check_stack_depth();
  outer = bms_union(outer, group->tables);
  for (JoinGroup* optional : group->optional) {
    if (!bms_is_subset(pairing.covered, optional->all_tables())) continue;
    pairing.context = list_concat(pairing.context, conditions_within(group->conditions, outer));
    return find_host(pairing, optional, outer);
  }
  for (const FullJoin& join : group->full) {
    for (JoinGroup* side : join.sides) {
      if (!bms_is_subset(pairing.covered, side->all_tables())) continue;
      pairing.context = NIL;
      return find_host(pairing, side, nullptr);
    }
  }
  return group;
}

// Moves the covered members of `host` to a group of their own. Null if a member is covered in part.
JoinGroup* carve(JoinGroup& host, Relids covered) {
  auto* part = create<JoinGroup>(bms_intersect(host.tables, covered));
  host.tables = bms_difference(host.tables, covered);
  for (const FullJoin& join : std::exchange(host.full, {})) {
    Relids tables = bms_union(join.sides[0]->all_tables(), join.sides[1]->all_tables());
    (bms_is_subset(tables, covered) ? part->full : host.full).push_back(join);
  }
  for (JoinGroup* optional : std::exchange(host.optional, {})) {
    Relids tables = bms_union(optional->all_tables(), tables_of(optional->conditions));
    const bool moves = bms_is_subset(tables, covered);
    (moves ? part->optional : host.optional).push_back(optional);
  }
  return bms_equal(part->all_tables(), covered) ? part : nullptr;
}

class JoinComparison {
 public:
  explicit JoinComparison(Pairing& pairing) : pairing_(pairing) {}

  // `given` holds for the rows of `present` that matter. The groups' own conditions are not
  // compared.
  bool same_members(const JoinGroup& view, const JoinGroup& query, Relids present,
                    const List* given) const {
    check_stack_depth();
    if (!bms_equal(view.tables, query.tables) || view.full.size() != query.full.size() ||
        view.optional.size() != query.optional.size()) {
      return differ(view, query);
    }
    return std::ranges::all_of(view.full,
                               [&](const FullJoin& join) { return has_full(query, join); }) &&
           std::ranges::all_of(view.optional, [&](const JoinGroup* optional) {
             for (const JoinGroup* other : query.optional) {
               if (bms_equal(optional->all_tables(), other->all_tables()))
                 return same_group(*optional, *other, present, given);
             }
             return differ(*optional, query);
           });
  }

 private:
  bool differ(const JoinGroup& view, const JoinGroup& query) const {
    Relids odd = bms_difference(view.tables, query.tables);
    const int table = bms_next_member(bms_is_empty(odd) ? view.all_tables() : odd, -1);
    return pairing_.reject(MatchStep::joins,
                           "the view and the query have different outer joins on %s",
                           pairing_.scope.entry(table));
  }

  bool implies_all(const List* premises, const List* goals, Relids present,
                   const char* format) const {
    const Facts facts(&pairing_.scope, present, premises);
    for (Node* goal : each<Node>(goals)) {
      if (!facts.implies(goal)) return pairing_.reject(MatchStep::joins, format, goal);
    }
    return true;
  }

  bool equivalent(const List* view, const List* query, Relids present, const List* given) const {
    return implies_all(list_concat_copy(given, query), view, present,
                       "only the view has %s inside an outer join") &&
           implies_all(list_concat_copy(given, view), query, present,
                       "only the query has %s inside an outer join");
  }

  bool same_group(const JoinGroup& view, const JoinGroup& query, Relids present,
                  const List* given) const {
    present = bms_union(present, query.tables);
    return same_members(view, query, present,
                        list_concat_copy(given, conditions_within(query.conditions, present))) &&
           equivalent(view.conditions, query.conditions, present, given);
  }

  bool has_full(const JoinGroup& query, const FullJoin& join) const {
    for (const FullJoin& other : query.full) {
      for (size_t side = 0; side < 2; ++side) {
        const JoinGroup& first = *other.sides[side];
        const JoinGroup& second = *other.sides[1 - side];
        if (!bms_equal(join.sides[0]->all_tables(), first.all_tables())) continue;
        return same_group(*join.sides[0], first, nullptr, NIL) &&
               same_group(*join.sides[1], second, nullptr, NIL) &&
               equivalent(join.conditions, other.conditions, bms_union(first.tables, second.tables),
                          NIL);
      }
    }
    return differ(*join.sides[0], query);
  }

  Pairing& pairing_;
};

}  // namespace

List* conditions_within(const List* conditions, Relids tables) {
  List* within = NIL;
  for (Node* condition : each<Node>(conditions)) {
    if (bms_is_subset(tables_of(condition), tables)) within = lappend(within, condition);
  }
  return within;
}

bool align_joins(Pairing& pairing) {
  pairing.from = pairing.query->from->clone();
  pairing.from->for_each([&](JoinGroup& group) { require_certain_lookups(pairing, group); });
  JoinGroup* host = find_host(pairing, pairing.from, nullptr);
  pairing.present = host->tables;
  pairing.always_present = pairing.view->from->tables;
  while (const std::optional<Presence> part = pairing.view->from->require_part(host->tables)) {
    pairing.presences.push_back(*part);
    pairing.view->from->reduce();
  }

  pairing.covered_joins = carve(*host, pairing.covered);
  if (pairing.covered_joins == nullptr) {
    return pairing.reject(MatchStep::joins,
                          "the query's outer joins separate %s from the view's other tables",
                          pairing.scope.entry(bms_next_member(
                              bms_intersect(host->all_tables(), pairing.covered), -1)));
  }
  host->tables = bms_add_member(host->tables, pairing.view_entry);
  const List* given =
      list_concat_copy(pairing.context, conditions_within(host->conditions, pairing.present));
  return JoinComparison(pairing).same_members(*pairing.view->from, *pairing.covered_joins,
                                              pairing.present, given);
}

}  // namespace livemv::match
