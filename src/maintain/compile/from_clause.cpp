#include "maintain/compile/from_clause.hpp"

#include <tuple>

#include "analysis/proof/join_keys.hpp"
#include "catalog/live_view.hpp"
#include "maintain/compile/compiler.hpp"
#include "pg/clauses.hpp"

namespace livemv {
namespace {

// The range table indexes of the leaves in FROM that no outer join nulls.
Vector<int> preserved_leaves(const Program& program, const Query* query) {
  Vector<int> leaves;
  for_each_join_node(query->jointree, [&](const Node* node, bool nullable) {
    const auto* item = as<RangeTblRef>(node);
    if (item != nullptr && !nullable && program.input_of(rte_at(query, item->rtindex))) {
      leaves.push_back(item->rtindex);
    }
  });
  return leaves;
}

Vector<int> linear_leaves(const Program& program, const Query* query) {
  Vector<int> leaves = preserved_leaves(program, query);
  for_each_join_node(query->jointree, [&](const Node* node, bool nullable) {
    const auto* join = nullable ? nullptr : as<JoinExpr>(node);
    const auto* side =
        join != nullptr && join->jointype == JOIN_LEFT ? as<RangeTblRef>(join->rarg) : nullptr;
    if (side != nullptr && program.is_optional(rte_at(query, side->rtindex)))
      leaves.push_back(side->rtindex);
  });
  return leaves;
}

Set<InputId> inputs_read_otherwise(const Program& program, const Query* query) {
  Set<const RangeTblEntry*> preserved;
  for (const int leaf : linear_leaves(program, query)) preserved.insert(rte_at(query, leaf));
  Set<InputId> inputs;
  program.for_each_leaf(query, [&](const RangeTblEntry* entry, InputId input) {
    if (!preserved.contains(entry)) inputs.insert(input);
  });
  return inputs;
}

bool has_equality(const Var* var) {
  return OidIsValid(lookup_type_cache(var->vartype, TYPECACHE_EQ_OPR)->eq_opr);
}

// Returns the leaf's unique keys, each as a list of Vars. A source's key counts only if the view
// reads all of it.
Vector<List*> keys_of_leaf(const Program& program, const Query* query, int leaf) {
  Vector<List*> keys;
  const std::optional<InputId> input = program.input_of(rte_at(query, leaf));
  if (!input) return keys;
  if (!program.is_source(*input)) {
    const Stage& stage = program.stage(*input);
    if (!stage.key_is_unique) return keys;
    List* key = NIL;
    for (const int column : stage.key) {
      key = lappend(key, column_of(query, leaf, program.attno_of(*input, column)));
    }
    keys.push_back(key);
    return keys;
  }
  const Source& source = program.source(*input);
  for (const UniqueKey& unique : unique_keys(source.relid, source.inherit)) {
    List* key = NIL;
    for (const AttrNumber attno : unique.columns) {
      if (std::binary_search(source.columns.begin(), source.columns.end(), attno)) {
        key = lappend(key, column_of(query, leaf, attno));
      }
    }
    if (unique.not_null && list_length(key) == std::ssize(unique.columns)) keys.push_back(key);
  }
  return keys;
}

// The FROM items of which one row of `root` joins at most one row, itself included.
Relids determined_by(const Program& program, const Query* query, int root) {
  const List* conditions = conditions_of(query->jointree);
  Relids determined = bms_make_singleton(root);
  add_while_found(determined, tables_in(query->jointree), [&](int item) {
    List* pinned = NIL;
    for (const Node* condition : each<Node>(conditions)) {
      for_each_equated(condition, [&](const Var* column, const Node* other) {
        if (column->varno == item && bms_is_subset(tables_of(other), determined))
          pinned = lappend(pinned, as_node(column));
      });
    }
    return std::ranges::any_of(keys_of_leaf(program, query, item),
                               [&](const List* key) { return is_subset(key, pinned); });
  });
  return determined;
}

bool identifies_rows(const Program& program, const Query* query, int root) {
  return bms_equal(determined_by(program, query, root), tables_in(query->jointree)) &&
         !expression_returns_set(as_node(query->targetList));
}

// For a leaf with no unique key: the columns that it is joined by, or else all that are read.
List* fallback_key(const Query* query, int leaf) {
  List* joined = NIL;
  List* read = NIL;
  any_node(query, [&](Node* node, int depth) {
    const auto note = [&](List*& list, const Var* var) {
      if (var->varno != leaf || static_cast<int>(var->varlevelsup) != depth || !has_equality(var))
        return;
      list = list_append_unique(list, column_of(query, leaf, var->varattno));
    };
    if (const Var* var = as<Var>(node)) note(read, var);
    for_each_equated(node, [&](const Var* column, const Node* other) {
      if (!IsA(other, Const)) note(joined, column);
    });
    return false;
  });
  return joined != NIL ? joined : read;
}

bool may_depend_on_row_order(const Query* query) {
  return any_node(query, [](Node* node, int /*depth*/) {
    if (const Query* level = as<Query>(node)) {
      return has_limit(level) || level->distinctClause != NIL || level->groupClause != NIL ||
             level->windowClause != NIL || level->setOperations != nullptr || level->cteList != NIL;
    }
    if (const Aggref* call = as<Aggref>(node)) {
      const std::optional<Algebra> algebra = algebra_of(call);
      return !algebra || algebra->rounds ||
             (algebra->negate == nullptr &&
              !equal_is_identical(call->aggtype, -1, call->aggcollid));
    }
    return IsA(node, SubLink) && cast<SubLink>(node)->subLinkType == ARRAY_SUBLINK;
  });
}

}  // namespace

bool is_linear(const Program& program, const Query* query) {
  return inputs_read_otherwise(program, query).empty();
}

Set<InputId> inputs_read_linearly(const Program& program, const Query* query) {
  Set<InputId> inputs;
  const bool opaque =
      std::any_of(program.definition->sources.begin(), program.definition->sources.end(),
                  [](const Source& source) { return source.opaque; });
  if (opaque || program.definition->unstable != nullptr || program.definition->has_foreign_table ||
      is_grouped(query) || may_depend_on_row_order(query)) {
    return inputs;
  }
  for (const int leaf : linear_leaves(program, query)) {
    inputs.insert(*program.input_of(rte_at(query, leaf)));
  }
  for (const InputId input : inputs_read_otherwise(program, query)) inputs.erase(input);
  return inputs;
}

std::optional<Columns> unique_outputs(const Program& program, const Query* query) {
  for (const int leaf : preserved_leaves(program, query)) {
    for (const List* key : keys_of_leaf(program, query, leaf)) {
      Columns columns;
      for (Expr* column : each<Expr>(key)) {
        if (const TargetEntry* output = tlist_member(column, query->targetList)) {
          columns.push_back(output->resno - 1);
        }
      }
      if (std::ssize(columns) == list_length(key) && identifies_rows(program, query, leaf)) {
        return columns;
      }
    }
  }
  return std::nullopt;
}

bool has_one_row_per(const Program& program, const Query* query, const List* expressions) {
  check_stack_depth();
  const std::optional<InputId> input =
      list_length(query->rtable) == 1 ? program.input_of(rte_at(query, 1)) : std::nullopt;
  if (!input || program.is_source(*input) || !is_plain(query)) return false;
  const Stage& stage = program.stage(*input);
  Set<int> columns;
  for (const Node* expr : each<Node>(expressions)) {
    const Var* var = as<Var>(unlabelled(expr));
    if (var != nullptr && compares_like(expr, as_node(var))) columns.insert(var->varattno - 1);
  }
  if (stage.kind->traits.key_is_exact)
    return std::ranges::all_of(stage.key, [&](int column) { return columns.contains(column); });
  if (stage.kind->traits.needs_storage || stage.queries.size() != 1) return false;
  List* below = NIL;
  for (const int column : columns)
    below = lappend(below, nth<TargetEntry>(stage.queries.front()->targetList, column)->expr);
  return has_one_row_per(program, stage.queries.front(), below);
}

bool is_never_null(const Program& program, const Query* query, const Node* expr) {
  check_stack_depth();
  if (const Const* constant = as<Const>(expr)) return !constant->constisnull;
  const Var* var = as<Var>(unlabelled(expr));
  if (var == nullptr || var->varlevelsup != 0) return false;
  if (rejects_null(required_conditions_of(query->jointree), var)) return true;
  if (std::ranges::count(preserved_leaves(program, query), var->varno) == 0) return false;
  const RangeTblEntry* entry = rte_at(query, var->varno);
  const InputId input = *program.input_of(entry);
  // A maintained table is also read with pending changes, which no constraint has checked.
  if (program.is_source(input))
    return find_live_view(entry->relid) == nullptr &&
           is_not_null(entry->relid, entry->inh, var->varattno);
  const Stage& stage = program.stage(input);
  return !stage.kind->traits.needs_storage &&
         std::ranges::all_of(stage.queries, [&](const Query* below) {
           return is_never_null(
               program, below,
               as_node(nth<TargetEntry>(below->targetList, var->varattno - 1)->expr));
         });
}

std::optional<Anchor> choose_anchor(const Program& program, const Query* query) {
  const List* outputs = get_tlist_exprs(query->targetList, false);
  const Vector<int> leaves = preserved_leaves(program, query);
  std::optional<Anchor> best;
  // How many leaves it determines, whether it is a unique key, and whether it is stored anyway.
  std::tuple<size_t, bool, bool> best_merit;
  for (const int leaf : leaves) {
    Relids determined = determined_by(program, query, leaf);
    const size_t reach = std::count_if(leaves.begin(), leaves.end(),
                                       [&](int other) { return bms_is_member(other, determined); });
    const auto consider = [&](List* key, bool is_unique) {
      const std::tuple merit{reach, is_unique, is_subset(key, outputs)};
      if (key == NIL || (best && merit <= best_merit)) return;
      best = {key, is_unique && identifies_rows(program, query, leaf)};
      best_merit = merit;
    };
    for (List* key : keys_of_leaf(program, query, leaf)) {
      List* usable = NIL;
      for (Var* var : each<Var>(key)) usable = has_equality(var) ? lappend(usable, var) : usable;
      consider(usable, true);
    }
    consider(fallback_key(query, leaf), false);
  }
  return best;
}

}  // namespace livemv
