// The right side of a LEFT JOIN becomes an optional stage, in which the block is then linear:
//
//   SELECT a.x, b.y FROM a LEFT JOIN b ON b.k = a.k AND b.live
//
//   matches   SELECT k FROM b WHERE live GROUP BY k              stored, with a count for each key
//   optional  SELECT k, y FROM b WHERE live                      padding: SELECT k, NULL FROM
//   matches
//             SELECT a.x, optional.y FROM a LEFT JOIN optional ON optional.k = a.k
//
// The first order of customer 7 is the change +(7, y) -(7, NULL), and the second is only +(7, y). A
// side that has one row for each key by its nature needs no count.
#include "analysis/form/flatten.hpp"
#include "maintain/compile/from_clause.hpp"
#include "maintain/compile/subquery_joins.hpp"

namespace livemv {
namespace {

// Makes an inner join of one LEFT JOIN whose padded rows a condition rejects.
bool reduce_one(Query* query) {
  JoinChain chain(query);
  Relids required = tables_required_by(chain.where);
  for (size_t i = 0; i < chain.items.size(); ++i) {
    if (!chain.items[i].is_left || !bms_overlap(tables_in(chain.items[i].tree), required)) continue;
    chain.make_inner(i);
    return chain.store(), true;
  }
  return false;
}

// The item's rows that meet its ON, as a subquery of the block with these outputs.
Query* as_subquery(const JoinChain& chain, const JoinChain::Item& item, const List* columns) {
  Relids own = tables_in(item.tree);
  Query* subquery = make_select();
  subquery->rtable = chain.query->rtable;
  subquery->jointree = makeFromExpr(list_of(item.tree), all_of(item.on));
  for (const Var* column : each<Var>(columns)) add_output(subquery, column);
  subquery = copy(subquery);
  for_each_var(subquery,
               [&](Var* var) { var->varlevelsup += bms_is_member(var->varno, own) ? 0 : 1; });
  tidy_range_table(subquery);
  return subquery;
}

bool is_open_side(const Program& program, const JoinChain& chain, const JoinChain::Item& item) {
  const RangeTblEntry* entry = chain.entry_of(item);
  return item.is_left && chain.lateral_references(item) == nullptr &&
         (entry == nullptr || !program.is_optional(entry)) &&
         program.has_leaf(as_subquery(chain, item, NIL));
}

// Whether the condition says that the item had no match.
bool requires_padding(const Program& program, const JoinChain& chain, const JoinChain::Item& item,
                      const Node* condition) {
  const NullTest* test = as<NullTest>(condition);
  const Var* column = test != nullptr && test->nulltesttype == IS_NULL && !test->argisrow
                          ? as<Var>(test->arg)
                          : nullptr;
  if (column == nullptr || !bms_is_member(column->varno, tables_in(item.tree))) return false;
  const Query* matches = as_subquery(chain, item, list_of(column));
  return is_never_null(program, matches, as_node(nth<TargetEntry>(matches->targetList, 0)->expr));
}

// LEFT JOIN b ON p WHERE b.id IS NULL is NOT EXISTS (SELECT FROM b WHERE p).
bool replace_anti_join(const Program& program, Query* query) {
  JoinChain chain(query);
  for (size_t i = 0; i < chain.items.size(); ++i) {
    const JoinChain::Item item = chain.items[i];
    bool is_anti = false;
    for (const Node* condition : each<Node>(item.is_left ? chain.where : NIL))
      is_anti = is_anti || requires_padding(program, chain, item, condition);
    if (!is_anti || !is_open_side(program, chain, item)) continue;
    chain.where = lappend(chain.where, make_notclause(make_exists(as_subquery(chain, item, NIL))));
    chain.items.erase(chain.items.nth(i));
    Relids gone = tables_in(item.tree);
    chain.store([&](const Var* var) {
      return bms_is_member(var->varno, gone) ? make_null_like(var) : nullptr;
    });
    return true;
  }
  return false;
}

// The columns of an item that the rest of the block reads.
List* columns_read(const JoinChain& chain, size_t position) {
  Relids own = tables_in(chain.items[position].tree);
  List* columns = NIL;
  const auto note = [&](Var* var) {
    Var* column = copy(var);
    column->varlevelsup = 0;
    if (bms_is_member(var->varno, own)) columns = list_append_unique(columns, column);
  };
  for_each_var(list_of(chain.query->targetList, chain.where), note);
  for (size_t i = position + 1; i < chain.items.size(); ++i) {
    for_each_var(chain.items[i].on, note);
    for (const RangeTblRef* item : nodes_in<RangeTblRef>(chain.items[i].tree, 0))
      for_each_var(holding(rte_at(chain.query, item->rtindex)), note);
  }
  return columns;
}

Query* with_outputs(const Query* query, const List* outputs) {
  Query* result = rows_of(query);
  for (const Expr* output : each<Expr>(outputs)) add_output(result, copy(output));
  return result;
}

}  // namespace

// `rows` has the keys first.
InputId Compiler::optional_stage(Query* rows, int key_count) {
  rows = lower(rows);
  List* keys = list_truncate(get_tlist_exprs(rows->targetList, false), key_count);
  Query* padding = with_outputs(rows, keys);
  if (!has_one_row_per(program_, rows, keys)) {
    group_by_outputs(padding, key_count);
    if (key_count == 0) padding->havingQual = as_node(is_positive(as_expr(count_rows())));
    padding = lower(padding);
  }
  for (const TargetEntry* output : each<TargetEntry>(list_copy_tail(rows->targetList, key_count)))
    add_output(padding, make_null_like(output->expr));
  Stage stage = linear_stage(program_, {rows});
  stage.padding = padding;
  return add_stage(std::move(stage));
}

void Compiler::lower_left_join(Query* query, size_t position, Ties ties) {
  JoinChain chain(query);
  if (!is_open_side(program_, chain, chain.items[position])) return;
  const List* columns = columns_read(chain, position);
  const std::optional<Uncorrelated> side =
      Uncorrelated::of(as_subquery(chain, chain.items[position], columns), chain, position, ties);
  if (!side) return;

  const int key_count = list_length(side->keys());
  const List* outputs = list_concat(side->keys(), list_truncate(side->outputs(), side->width));
  const InputId optional = optional_stage(with_outputs(side->rows, outputs), key_count);
  Relids replaced = tables_in(chain.items[position].tree);
  chain.items.erase(chain.items.nth(position));
  const int rtindex = chain.insert(position, program_.leaf_for(optional));
  const auto column_at = [&](int column) {
    return as_node(column_of(query, rtindex, static_cast<AttrNumber>(column + 1)));
  };
  List* keys = NIL;
  for (int i = 0; i < key_count; ++i) keys = lappend(keys, column_at(i));
  chain.items[position].is_left = true;
  chain.items[position].on = side->conditions(keys);
  chain.store([&](const Var* var) -> Node* {
    if (!bms_is_member(var->varno, replaced)) return nullptr;
    Var own = *var;
    own.varlevelsup = 0;
    for (int i = 0; i < list_length(columns); ++i) {
      if (equal(list_nth(columns, i), &own)) return column_at(key_count + i);
    }
    return nullptr;  // it is in one of the entries that are dropped
  });
}

void Compiler::lower_joins(Query* query, Ties ties) {
  const auto item_count = [&] { return JoinChain(query).items.size(); };
  const auto reduce = [&] {
    while (reduce_one(query)) CHECK_FOR_INTERRUPTS();
  };
  reduce();
  for (size_t i = 0; i < item_count(); ++i) SubqueryJoins(*this, query, ties).replace_lateral(i);
  while (replace_anti_join(program_, query)) CHECK_FOR_INTERRUPTS();
  SubqueryJoins(*this, query, ties).replace_sublinks();
  reduce();
  for (size_t i = 0; i < item_count(); ++i) lower_left_join(query, i, ties);
}

}  // namespace livemv
