#include "maintain/compile/from_clause.hpp"

#include <tuple>

#include "analysis/proof/keys.hpp"
#include "maintain/compile/compiler.hpp"

namespace livemv {
namespace {

// Visits a join tree's nodes, saying whether an outer join nulls each.
void walk_joins(const void* node, bool nullable, FunctionRef<void(const Node*, bool)> visit) {
  check_stack_depth();
  visit(as_node(node), nullable);
  if (const auto* from = as<FromExpr>(node)) {
    for (const Node* item : each<Node>(from->fromlist)) walk_joins(item, nullable, visit);
  } else if (const auto* join = as<JoinExpr>(node)) {
    walk_joins(join->larg, nullable || join->jointype == JOIN_FULL, visit);
    walk_joins(join->rarg, nullable || join->jointype != JOIN_INNER, visit);
  }
}

List* collect_conditions(const void* tree, bool only_required) {
  List* conditions = NIL;
  walk_joins(tree, false, [&](const Node* node, bool nullable) {
    const auto* from = as<FromExpr>(node);
    const auto* join = as<JoinExpr>(node);
    if (only_required && (nullable || (join != nullptr && join->jointype != JOIN_INNER))) return;
    if (from != nullptr) conditions = list_concat(conditions, conjuncts(from->quals));
    if (join != nullptr) conditions = list_concat(conditions, conjuncts(join->quals));
  });
  return conditions;
}

// The range table indexes of the leaves in FROM that no outer join nulls.
Vector<int> preserved_leaves(const Program& program, const Query* query) {
  Vector<int> leaves;
  walk_joins(query->jointree, false, [&](const Node* node, bool nullable) {
    const auto* item = as<RangeTblRef>(node);
    if (item != nullptr && !nullable && program.input_of(rte_at(query, item->rtindex))) {
      leaves.push_back(item->rtindex);
    }
  });
  return leaves;
}

Set<InputId> inputs_read_otherwise(const Program& program, const Query* query) {
  Set<const RangeTblEntry*> preserved;
  for (const int leaf : preserved_leaves(program, query)) preserved.insert(rte_at(query, leaf));
  Set<InputId> inputs;
  program.for_each_leaf(query, [&](const RangeTblEntry* entry, InputId input) {
    if (!preserved.contains(entry)) inputs.insert(input);
  });
  return inputs;
}

bool has_equality(const Var* var) {
  return OidIsValid(lookup_type_cache(var->vartype, TYPECACHE_EQ_OPR)->eq_opr);
}

// Each as a list of Vars. A source's key counts only if the view reads all of it.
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

bool is_subset(const List* part, const List* whole) { return list_difference(part, whole) == NIL; }

// The FROM items of which one row of `root` joins at most one row, itself included.
Set<int> determined_by(const Program& program, const Query* query, int root) {
  const List* conditions = conditions_of(query->jointree);
  Set<int> determined{root};
  for (size_t before = 0; before != determined.size();) {
    before = determined.size();
    List* pinned = NIL;
    for (const Node* condition : each<Node>(conditions)) {
      for_each_equated(condition, [&](const Var* column, const Node* other) {
        const Set<int> read = entries_read(other);
        if (std::includes(determined.begin(), determined.end(), read.begin(), read.end())) {
          pinned = lappend(pinned, as_node(column));
        }
      });
    }
    for (const int item : entries_in(as_node(query->jointree))) {
      for (const List* key : keys_of_leaf(program, query, item)) {
        if (is_subset(key, pinned)) determined.insert(item);
      }
    }
  }
  return determined;
}

bool identifies_rows(const Program& program, const Query* query, int root) {
  return determined_by(program, query, root) == entries_in(as_node(query->jointree)) &&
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
      return level->limitCount != nullptr || level->limitOffset != nullptr ||
             level->distinctClause != NIL || level->groupClause != NIL ||
             level->windowClause != NIL || level->setOperations != nullptr || level->cteList != NIL;
    }
    if (const Aggref* call = as<Aggref>(node)) {
      const std::optional<Algebra> algebra = algebra_of(call);
      return !algebra || (algebra->negate == nullptr &&
                          !equal_is_identical(call->aggtype, -1, call->aggcollid));
    }
    return IsA(node, SubLink) && cast<SubLink>(node)->subLinkType == ARRAY_SUBLINK;
  });
}

}  // namespace

Set<int> entries_in(const Node* tree) {
  Set<int> entries;
  walk_joins(tree, false, [&](const Node* node, bool /*nullable*/) {
    if (const auto* item = as<RangeTblRef>(node)) entries.insert(item->rtindex);
  });
  return entries;
}

Set<int> entries_read(const void* expr) {
  Set<int> entries;
  any_node(expr, [&](Node* node, int depth) {
    const Var* var = as<Var>(node);
    if (var != nullptr && static_cast<int>(var->varlevelsup) == depth) entries.insert(var->varno);
    return false;
  });
  return entries;
}

List* conditions_of(const void* tree) { return collect_conditions(tree, false); }

List* required_conditions_of(const void* tree) { return collect_conditions(tree, true); }

void for_each_equated(const Node* condition, FunctionRef<void(const Var*, Node*)> visit) {
  const auto* comparison = as<OpExpr>(condition);
  if (comparison == nullptr || list_length(comparison->args) != 2 ||
      get_mergejoin_opfamilies(comparison->opno) == NIL) {
    return;
  }
  for (const int side : {0, 1}) {
    Node* operand = nth<Node>(comparison->args, side);
    while (const auto* relabelled = as<RelabelType>(operand)) operand = as_node(relabelled->arg);
    if (const Var* column = as<Var>(operand)) visit(column, nth<Node>(comparison->args, 1 - side));
  }
}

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
  for (const int leaf : preserved_leaves(program, query)) {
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

List* unique_key_among(const Program& program, const Query* query, const List* expressions) {
  for (const int leaf : preserved_leaves(program, query)) {
    for (List* key : keys_of_leaf(program, query, leaf)) {
      if (key != NIL && is_subset(key, expressions)) return key;
    }
  }
  return NIL;
}

std::optional<Anchor> choose_anchor(const Program& program, const Query* query) {
  const List* outputs = get_tlist_exprs(query->targetList, false);
  const Vector<int> leaves = preserved_leaves(program, query);
  std::optional<Anchor> best;
  // How many leaves it determines, whether it is a unique key, and whether it is stored anyway.
  std::tuple<size_t, bool, bool> best_merit;
  for (const int leaf : leaves) {
    const Set<int> determined = determined_by(program, query, leaf);
    const size_t reach = std::count_if(leaves.begin(), leaves.end(),
                                       [&](int other) { return determined.contains(other); });
    const auto consider = [&](List* key, bool is_unique) {
      const std::tuple merit{reach, is_unique, is_subset(key, outputs)};
      if (key == NIL || (best && merit <= best_merit)) return;
      best = {key, is_unique && identifies_rows(program, query, leaf)};
      best_merit = merit;
    };
    for (List* key : keys_of_leaf(program, query, leaf)) {
      const auto comparable = [](const void* var) { return has_equality(cast<Var>(var)); };
      List* usable = NIL;
      for (Var* var : each<Var>(key)) usable = comparable(var) ? lappend(usable, var) : usable;
      consider(usable, true);
    }
    consider(fallback_key(query, leaf), false);
  }
  return best;
}

}  // namespace livemv
