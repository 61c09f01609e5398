// Takes out of a view the tables that the query does not have.
//     sale s JOIN product p ON p.id = s.product   is  sale s WHERE s.product IS NOT NULL
//     sale s LEFT JOIN clerk k ON k.id = s.clerk  is  sale s
// by a foreign key and by a unique key. The test for NULL is then one more of the view's
// conditions, which the query must imply.
#include "analysis/aggregate/weighting.hpp"
#include "analysis/proof/join_keys.hpp"
#include "pg/clauses.hpp"
#include "pg/steps.hpp"
#include "rewrite/match/draft.hpp"

namespace livemv::match {
namespace {

// The tables that the joins refer to.
Relids tables_read(const Scope& scope, JoinGroup& from) {
  Relids read = nullptr;
  from.for_each_clause([&](List*& clause) { read = bms_join(read, tables_of(clause)); });
  Relids tables = from.all_tables();
  for (int table = -1; (table = bms_next_member(tables, table)) >= 0;) {
    read = bms_join(read, tables_of_entry(scope.entry(table)));
  }
  return read;
}

// Whether it would do no harm if a join repeated the view's rows.
bool tolerates_repeats(Pairing& pairing) {
  const Query* view = pairing.view->query;
  return pairing.view->having == NIL && !view->hasWindowFuncs && view->distinctClause == NIL &&
         !has_limit(view) &&
         (ignores_repeated_rows(*pairing.query, pairing.duplicates_matter) ||
          has_group_per_row(pairing));
}

bool drop_optional(Pairing& pairing, JoinGroup& group, size_t position) {
  JoinGroup* optional = group.optional[position];
  Relids tables = optional->all_tables();
  if (bms_overlap(tables, pairing.covered)) return false;
  group.optional.erase(group.optional.nth(position));
  if (!bms_overlap(tables_read(pairing.scope, *pairing.view->from), tables)) {
    if (joins_at_most_one(pairing.scope, *optional)) return true;
    if (tolerates_repeats(pairing)) return pairing.repeats_rows = true;
  }
  group.optional.insert(group.optional.nth(position), optional);
  return false;
}

bool drop_looked_up(Pairing& pairing, JoinGroup& group, int table) {
  const std::optional<Lookup> lookup =
      find_lookup(pairing.scope, table, group.tables, group.conditions);
  if (!lookup) return false;
  const bool is_direct = list_length(lookup->conditions) == list_length(lookup->referenced);
  const Facts facts(&pairing.scope, nullptr, is_direct ? lookup->conditions : group.conditions);
  const auto by_referencing_columns = [&](const void* tree) {
    return replace_nodes(tree, [&](Node* node, int depth) -> Node* {
      for (int i = 0; depth == 0 && i < list_length(lookup->referenced); ++i) {
        const Node* referencing = nth<Node>(lookup->referencing, i);
        if (equal(node, list_nth(lookup->referenced, i)) &&
            list_member(facts.identical_to(node), referencing)) {
          return conform(referencing, node);
        }
      }
      return nullptr;
    });
  };
  const auto list = [&](const List* nodes) {
    List* result = NIL;
    for (Node* node : each<Node>(nodes)) {
      const bool reads_table = bms_is_member(table, tables_of(node));
      result = lappend(result, reads_table ? by_referencing_columns(node) : node);
    }
    return result;
  };

  Block& view = *pairing.view;
  JoinGroup* from = view.from->clone();
  JoinGroup* without = from->group_of(table);
  without->tables = bms_del_member(without->tables, table);
  without->conditions =
      list_concat(list_difference_ptr(group.conditions, lookup->conditions),
                  lookup->not_null_tests(Facts(&pairing.scope, group.tables, NIL)));
  from->for_each_clause([&](List*& clause) { clause = list(clause); });
  if (bms_is_member(table, tables_read(pairing.scope, *from))) return false;

  view.from = from;
  // Grouping sets null each key apart, so two keys must not become one.
  if (view.sets.empty()) {
    view.keys = list(view.keys);
    view.having = list(view.having);
    view.query->targetList = list(view.query->targetList);
  }
  return true;
}

bool drop_one(Pairing& pairing) {
  Vector<JoinGroup*> groups;
  pairing.view->from->for_each([&](JoinGroup& group) { groups.push_back(&group); });
  for (JoinGroup* group : groups) {
    for (size_t i = group->optional.size(); i > 0; --i) {
      if (drop_optional(pairing, *group, i - 1)) return true;
    }
    Relids unpaired = bms_difference(group->tables, pairing.covered);
    for (int table = -1; (table = bms_prev_member(unpaired, table)) >= 0;) {
      if (drop_looked_up(pairing, *group, table)) return true;
    }
  }
  return false;
}

// A view of `customer LEFT JOIN sale` can answer a query of `sale` alone. This keeps only its rows
// that have a sale, which makes the join an inner one, so that `customer` can then be dropped.
bool narrow_to_covered(Pairing& pairing) {
  Block& view = *pairing.view;
  if (bms_overlap(view.from->tables, pairing.covered) || !is_plain_selection(view)) return false;
  const std::optional<Presence> part = view.from->require_part(pairing.covered);
  if (!part) return false;
  pairing.presences.push_back({part->group, part->before, copy(view.query->targetList)});
  view.from->reduce();
  return true;
}

}  // namespace

bool ignores_repeated_rows(const Block& block, bool duplicates_matter) {
  const Query* query = block.query;
  if (block.grouped) {
    return !any_node(query, [](Node* node, int depth) {
      return IsA(node, Aggref) && level_of(node) == depth &&
             !ignores_duplicates(cast<Aggref>(node));
    });
  }
  if (query->hasWindowFuncs || contain_volatile_functions(as_node(query->targetList))) return false;
  return query->distinctClause != NIL || (!duplicates_matter && !has_limit(query));
}

bool has_group_per_row(Pairing& pairing) {
  const Block& view = *pairing.view;
  if (pairing.query->grouped || view.keys == NIL || !view.sets.empty() ||
      !bms_is_subset(tables_of(view.keys), pairing.covered) ||
      !bms_is_subset(pairing.covered, view.from->tables)) {
    return false;
  }
  // No condition is assumed: the rows that the sources add to a union do not pass the view's.
  const Facts facts(&pairing.scope, view.from->tables, NIL);
  for (int table = -1; (table = bms_next_member(pairing.covered, table)) >= 0;) {
    if (!is_identified(pairing.scope, facts, table,
                       [&](Var* column) { return list_member(view.keys, column); }))
      return false;
  }
  return true;
}

bool drop_unpaired_tables(Pairing& pairing) {
  for (;;) {
    CHECK_FOR_INTERRUPTS();
    Relids unpaired = bms_difference(pairing.view->from->all_tables(), pairing.covered);
    if (bms_is_empty(unpaired)) return true;
    if (out_of_steps()) return false;
    if (!drop_one(pairing) && !narrow_to_covered(pairing)) {
      return pairing.reject(
          MatchStep::tables,
          "the view also joins %s, and no key proves that this keeps each row once",
          pairing.scope.entry(bms_prev_member(unpaired, -1)));
    }
  }
}

}  // namespace livemv::match
