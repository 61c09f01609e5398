// Edits a JoinGroup, and turns one back into a join tree. reduce() gives the normal form: an outer
// join becomes an inner one where a condition rejects its NULLs, and nested left joins become a
// chain.
#include "analysis/form/block.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// Joins `inner` to `group`. Its optional groups go before the one at `position`.
void absorb(JoinGroup& group, const JoinGroup& inner, size_t position) {
  group.tables = bms_union(group.tables, inner.tables);
  group.full.insert(group.full.end(), inner.full.begin(), inner.full.end());
  group.optional.insert(group.optional.nth(position), inner.optional.begin(), inner.optional.end());
  group.conditions = list_concat_copy(inner.conditions, group.conditions);
}

// a LEFT JOIN (b LEFT JOIN c ON bc) ON ab  is  a LEFT JOIN b ON ab LEFT JOIN c ON bc,
// if bc fails without b and ab does not read c.
void unnest(JoinGroup& group, size_t position) {
  JoinGroup& outer = *group.optional[position];
  while (!outer.optional.empty()) {
    JoinGroup* inner = outer.optional.back();
    if (bms_overlap(tables_of(outer.conditions), inner->all_tables())) return;
    Relids before = bms_difference(outer.all_tables(), inner->all_tables());
    if (!bms_overlap(tables_required_by(inner->conditions), before)) return;
    outer.optional.pop_back();
    group.optional.insert(group.optional.nth(position + 1), inner);
  }
}

Node* one_item(List* items, const List* conditions) {
  if (list_length(items) == 1 && conditions == NIL) return nth<Node>(items, 0);
  return as_node(makeFromExpr(items, conditions != NIL ? all_of(conditions) : nullptr));
}

// The group's FROM list, without its own conditions.
List* from_list(Query* query, const JoinGroup& group) {
  check_stack_depth();
  List* items = NIL;
  List* lateral = NIL;
  for (int table = -1; (table = bms_next_member(group.tables, table)) >= 0;) {
    List*& list = rte_at(query, table)->lateral ? lateral : items;
    list = lappend(list, make_from_item(table));
  }
  items = list_concat(items, lateral);
  for (const FullJoin& full : group.full) {
    Node* left = one_item(from_list(query, *full.sides[0]), full.sides[0]->conditions);
    Node* right = one_item(from_list(query, *full.sides[1]), full.sides[1]->conditions);
    items = lappend(items, make_join(query, JOIN_FULL, left, right, all_of(full.conditions)));
  }
  if (group.optional.empty()) return items;

  Node* joined = one_item(items, NIL);
  for (const JoinGroup* optional : group.optional) {
    Node* right = one_item(from_list(query, *optional), NIL);
    joined = as_node(make_join(query, JOIN_LEFT, joined, right, all_of(optional->conditions)));
  }
  return list_of(joined);
}

}  // namespace

Relids JoinGroup::all_tables() const {
  check_stack_depth();
  Relids all = bms_copy(tables);
  for (const FullJoin& join : full) {
    for (const JoinGroup* side : join.sides) all = bms_join(all, side->all_tables());
  }
  for (const JoinGroup* group : optional) all = bms_join(all, group->all_tables());
  return all;
}

JoinGroup* JoinGroup::clone() const {
  check_stack_depth();
  auto* result = create<JoinGroup>(bms_copy(tables), full, optional, list_copy(conditions));
  for (FullJoin& join : result->full) {
    for (JoinGroup*& side : join.sides) side = side->clone();
    join.conditions = list_copy(join.conditions);
  }
  for (JoinGroup*& group : result->optional) group = group->clone();
  return result;
}

void JoinGroup::for_each(FunctionRef<void(JoinGroup&)> visit) {
  check_stack_depth();
  visit(*this);
  for (const FullJoin& join : full) {
    for (JoinGroup* side : join.sides) side->for_each(visit);
  }
  for (JoinGroup* group : optional) group->for_each(visit);
}

JoinGroup* JoinGroup::group_of(int table) {
  JoinGroup* found = nullptr;
  for_each([&](JoinGroup& group) {
    if (bms_is_member(table, group.tables)) found = &group;
  });
  return found;
}

void JoinGroup::for_each_clause(FunctionRef<void(List*&)> visit) {
  for_each([&](JoinGroup& group) {
    visit(group.conditions);
    for (FullJoin& join : group.full) visit(join.conditions);
  });
}

void JoinGroup::require_optional(size_t position) {
  const JoinGroup* group = optional[position];
  optional.erase(optional.nth(position));
  absorb(*this, *group, position);
}

std::optional<Presence> JoinGroup::require_part(Relids needed) {
  for (size_t i = 0; i < optional.size(); ++i) {
    if (!bms_overlap(needed, optional[i]->all_tables())) continue;
    const Presence part{optional[i], bms_difference(all_tables(), optional[i]->all_tables())};
    require_optional(i);
    return part;
  }
  for (size_t i = 0; i < full.size(); ++i) {
    const FullJoin join = full[i];
    for (size_t side = 0; side < 2; ++side) {
      if (!bms_overlap(needed, join.sides[side]->all_tables())) continue;
      full.erase(full.nth(i));
      JoinGroup* other = join.sides[1 - side];
      other->conditions = list_concat_copy(other->conditions, join.conditions);
      optional.insert(optional.begin(), other);
      absorb(*this, *join.sides[side], 0);
      return Presence{join.sides[side], nullptr};
    }
  }
  return std::nullopt;
}

void JoinGroup::reduce() {
  check_stack_depth();
  while (require_part(tables_required_by(conditions))) CHECK_FOR_INTERRUPTS();
  for (const FullJoin& join : full) {
    for (JoinGroup* side : join.sides) side->reduce();
  }
  for (size_t i = 0; i < optional.size(); ++i) {
    optional[i]->reduce();
    unnest(*this, i);
  }
}

Query* with_joins(Query* query, const JoinGroup& from) {
  const int entries = list_length(query->rtable);
  query->rtable = list_copy(query->rtable);
  query->jointree = makeFromExpr(from_list(query, from),
                                 from.conditions != NIL ? all_of(from.conditions) : nullptr);
  Relids used = from.all_tables();
  Vector<int> numbers(1);
  List* kept = NIL;
  for (int i = 1; i <= list_length(query->rtable); ++i) {
    const bool keep = i > entries || bms_is_member(i, used);
    if (keep) kept = lappend(kept, rte_at(query, i));
    numbers.push_back(keep ? list_length(kept) : 0);
  }
  query->rtable = kept;
  return cast<Query>(renumber(query, {numbers.data(), numbers.size()}));
}

}  // namespace livemv
