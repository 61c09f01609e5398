#include "maintain/compile/join_chain.hpp"

#include "analysis/form/flatten.hpp"
#include "analysis/form/flatten_steps.hpp"
#include "pg/query.hpp"

namespace livemv {

JoinChain::JoinChain(Query* block) : query(block) { add(as_node(query->jointree)); }

void JoinChain::add(Node* tree) {
  check_stack_depth();
  const auto* join = as<JoinExpr>(tree);
  if (const auto* from = as<FromExpr>(tree)) {
    for (Node* item : each<Node>(from->fromlist)) add(item);
    where = list_concat(where, conjuncts(from->quals));
  } else if (join == nullptr || join->jointype == JOIN_FULL) {
    items.push_back({tree});
  } else if (join->jointype == JOIN_LEFT) {
    add(join->larg);
    items.push_back({join->rarg, true, conjuncts(join->quals)});
  } else {
    add(join->larg);
    add(join->rarg);
    where = list_concat(where, conjuncts(join->quals));
  }
}

RangeTblEntry* JoinChain::entry_of(const Item& item) const {
  const auto* reference = as<RangeTblRef>(item.tree);
  return reference != nullptr ? rte_at(query, reference->rtindex) : nullptr;
}

Relids JoinChain::lateral_references(const Item& item) const {
  Relids own = tables_in(item.tree);
  Relids read = nullptr;
  for (int rtindex = -1; (rtindex = bms_next_member(own, rtindex)) >= 0;)
    read = bms_add_members(read, tables_of_entry(rte_at(query, rtindex)));
  return bms_difference(read, own);
}

Relids JoinChain::needs(const Item& item) const {
  return bms_union(lateral_references(item),
                   bms_difference(tables_of(item.on), tables_in(item.tree)));
}

Relids JoinChain::tables_before(size_t position) const {
  Relids tables = nullptr;
  for (size_t i = 0; i < position; ++i) tables = bms_add_members(tables, tables_in(items[i].tree));
  return tables;
}

int JoinChain::insert(size_t position, RangeTblEntry* entry) {
  query->rtable = lappend(query->rtable, entry);
  items.insert(items.nth(position), {make_from_item(list_length(query->rtable))});
  return list_length(query->rtable);
}

void JoinChain::make_inner(size_t position) {
  items[position].is_left = false;
  where = list_concat(where, std::exchange(items[position].on, NIL));
}

void JoinChain::store() {
  store([](const Var*) -> Node* { return nullptr; });
}

void JoinChain::store(FunctionRef<Node*(const Var*)> meaning) {
  if (!items.empty() && items.front().is_left) insert(0, subquery_entry(make_select()));
  List* from = NIL;
  for (const Item& item : items) {
    if (!item.is_left) {
      from = lappend(from, item.tree);
      continue;
    }
    Node* left = nullptr;
    for (Node* earlier : each<Node>(from))
      left =
          left != nullptr ? as_node(make_join(query, JOIN_INNER, left, earlier, nullptr)) : earlier;
    from = list_of(make_join(query, JOIN_LEFT, left, item.tree, all_of(item.on)));
  }
  query->jointree = makeFromExpr(from, where != NIL ? all_of(where) : nullptr);
  substitute_vars(query, meaning);
  tidy_range_table(query);
}

}  // namespace livemv
