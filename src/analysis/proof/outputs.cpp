#include "analysis/proof/outputs.hpp"

#include "analysis/form/expression.hpp"
#include "analysis/proof/join_keys.hpp"
#include "pg/catalogs.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

Node* output_at(const Query* query, AttrNumber column) {
  return as_node(nth<TargetEntry>(query->targetList, column - 1)->expr);
}

// Takes off the casts under which values that differ still do.
Node* before_casts(Node* value) {
  check_stack_depth();
  const auto is_text = [](const Node* node) {
    return exprType(node) == TEXTOID || exprType(node) == VARCHAROID;
  };
  if (const auto* label = as<RelabelType>(value)) {
    Node* inner = as_node(label->arg);
    if (is_text(value) && is_text(inner) &&
        same_equality(exprCollation(value), exprCollation(inner)))
      return before_casts(inner);
  }
  const auto* call = as<FuncExpr>(value);
  constexpr std::array<Oid, 9> exact{F_INT8_INT4,    F_INT8_INT2,    F_INT4_INT2,
                                     F_INT4_INT8,    F_INT2_INT4,    F_INT2_INT8,
                                     F_NUMERIC_INT2, F_NUMERIC_INT4, F_NUMERIC_INT8};
  if (call == nullptr || std::ranges::count(exact, call->funcid) == 0) return value;
  return before_casts(nth<Node>(call->args, 0));
}

// The tables of which one row at most goes with given values.
Relids tables_identified_by(const List* values, const JoinGroup& from, Scope& scope) {
  const Facts facts(&scope, from.tables, from.conditions);
  Relids found = nullptr;
  const auto is_given = [&](Var* column) {
    for (Node* other : each<Node>(lcons(column, list_copy(facts.equal_to(column))))) {
      if (list_member(values, other) || bms_is_subset(tables_of(other), found)) return true;
    }
    return false;
  };
  add_while_found(found, from.tables, [&](int table) {
    const RangeTblEntry* entry = scope.entry(table);
    if (entry->rtekind != RTE_SUBQUERY || entry->lateral)
      return is_identified(scope, facts, table, is_given);
    Vector<AttrNumber> given;
    for (TargetEntry* output : each<TargetEntry>(outputs_of(entry->subquery))) {
      if (is_given(makeVarFromTargetEntry(table, output))) given.push_back(output->resno);
    }
    return is_key_of(entry->subquery, {given.data(), given.size()});
  });
  return found;
}

bool has_value(const Aggref* call, const Block& block, FunctionRef<bool(const Node*)> is_not_null) {
  if (!is_built_in(call->aggfnoid)) return false;
  const std::string_view name = get_func_name(call->aggfnoid);
  if (name == "count") return true;
  return (name == "sum" || name == "avg" || name == "min" || name == "max") && block.keys != NIL &&
         call->aggfilter == nullptr && is_not_null(as_node(nth<TargetEntry>(call->args, 0)->expr));
}

bool is_not_null(const Node* expr, const Block& block, const Facts& facts) {
  check_stack_depth();
  return facts.not_null(replace_nodes(expr, [&](Node* node, int depth) -> Node* {
    bool is_known = false;
    if (const auto* call = as<Aggref>(node); call != nullptr && depth == 0) {
      is_known = has_value(call, block,
                           [&](const Node* value) { return is_not_null(value, block, facts); });
    } else if (const auto* var = as<Var>(node);
               var != nullptr && depth == 0 && var->varlevelsup == 0) {
      const RangeTblEntry* entry = rte_at(block.query, var->varno);
      is_known = entry->rtekind == RTE_SUBQUERY && var->varattno > 0 &&
                 bms_is_member(var->varno, block.from->tables) &&
                 is_never_null(entry->subquery, var->varattno);
    }
    if (!is_known) return nullptr;
    // A constant stands for it, on which arithmetic is known to be total only if it was before.
    const char category = TypeCategory(exprType(node));
    if (category != TYPCATEGORY_NUMERIC && category != TYPCATEGORY_DATETIME)
      return makeBoolConst(true, false);
    return as_node(makeConst(INT4OID, -1, InvalidOid, sizeof(int32), 0, false, true));
  }));
}

}  // namespace

bool is_key_of(const Query* query, std::span<const AttrNumber> columns) {
  check_stack_depth();
  const Block* block = query->hasTargetSRFs ? nullptr : make_block(copy(query));
  if (block == nullptr || !block->sets.empty()) return false;
  List* values = NIL;
  for (const AttrNumber column : columns) {
    values =
        lappend(lappend(values, output_at(query, column)), before_casts(output_at(query, column)));
  }
  if (query->distinctClause != NIL &&
      list_difference(clause_expressions(query->distinctClause, query), values) == NIL)
    return true;

  Scope scope{query->rtable};
  const JoinGroup& from = *block->from;
  const Relids found = tables_identified_by(values, from, scope);
  if (block->grouped) {
    for (const Node* key : each<Node>(list_difference(block->keys, values))) {
      if (!IsA(key, Var) || !bms_is_subset(tables_of(key), found)) return false;
    }
    return true;
  }
  return from.full.empty() && bms_equal(found, from.tables) &&
         std::ranges::all_of(from.optional, [&](const JoinGroup* optional) {
           return joins_at_most_one(scope, *optional);
         });
}

bool is_never_null(const Query* query, AttrNumber column) {
  check_stack_depth();
  const Block* block = query->hasTargetSRFs ? nullptr : make_block(copy(query));
  if (block == nullptr || !block->sets.empty()) return false;
  Scope scope{query->rtable};
  // An aggregate with no GROUP BY has its row even where the conditions contradict each other.
  const bool always_has_row = block->grouped && block->keys == NIL;
  return is_not_null(
      output_at(query, column), *block,
      Facts(&scope, block->from->tables, always_has_row ? NIL : block->from->conditions));
}

}  // namespace livemv
