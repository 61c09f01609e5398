// A filter tree after Goldstein and Larson (SIGMOD 2001): each level tests something that a match
// needs, once for all the views that agree on it.
//
//   table -> shape (grouped? which columns does it filter on? which does it mention?) -> constants
//
// A thousand views `SELECT day, sum(x) FROM t WHERE tenant = N GROUP BY day` have one shape. A
// query on another table stops at the first level, one with no aggregate at the second, and one for
// tenant 7 keeps one view at the third. The tree may keep too many views, and must not lose one
// that `force` could use. It never decides what is right.
#include "rewrite/match/filter_tree.hpp"

#include "analysis/form/expression.hpp"
#include "analysis/proof/keys.hpp"
#include "pg/clauses.hpp"
#include "pg/query.hpp"
#include "pg/steps.hpp"

namespace livemv {
namespace {

using match::column_bit;
using match::Columns;
using match::Effort;
using match::includes;
using match::IndexedView;
using match::Pin;

struct Shape {
  bool grouped;
  Columns filtered;   // what a query must test, unless the sources make up the rest
  Columns mentioned;  // what a query may read, unless it joins the table back

  auto operator<=>(const Shape&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Branch {
  Map<Shape, Vector<const IndexedView*>> shapes;
  Vector<Columns> unique_keys;  // as they were when the index was built: a hint
};

// The columns of one range table entry that a tree reads. `skip_optional` leaves out null tests and
// aggregates, which may need no column if it is NOT NULL.
Columns columns_in(const void* tree, int table, bool skip_optional) {
  if (tree == nullptr) return 0;
  if (const Var* var = as<Var>(tree)) {
    return var->varno == table && var->varlevelsup == 0 ? column_bit(var->varattno) : 0;
  }
  Columns columns = 0;
  if (skip_optional && (IsA(tree, NullTest) || IsA(tree, Aggref))) return 0;
  walk_children(tree, [&](Node* child) {
    columns |= columns_in(child, table, skip_optional);
    return false;
  });
  return columns;
}

// Calls `visit` for each `column = value` in WHERE, with a value that is the same for all rows.
void for_each_equality(const Query* query, FunctionRef<void(const Var*, const Node*, Oid)> visit) {
  for (const Node* condition : each<Node>(conjuncts(query->jointree->quals))) {
    const OpExpr* op = as<OpExpr>(condition);
    if (op == nullptr || list_length(op->args) != 2) continue;
    const Node* column = unlabelled(linitial(op->args));
    const Node* value = unlabelled(lsecond(op->args));
    if (!IsA(column, Var)) std::swap(column, value);
    const Var* var = as<Var>(column);
    if (var != nullptr && var->varlevelsup == 0 && !contain_var_clause(as_node(value)) &&
        get_oprrest(op->opno) == F_EQSEL) {
      visit(var, value, op->inputcollid);
    }
  }
}

// What the tree asks of a query or a view.
struct Outline {
  explicit Outline(const Query* query, bool with_target = true) {
    const void* target =
        !with_target && query->resultRelation > 0 ? rte_at(query, query->resultRelation) : nullptr;
    any_node(query, [&](Node* node, int) {
      if (node == target) return false;
      if (const auto* entry = as<RangeTblEntry>(node); entry && entry->rtekind == RTE_RELATION) {
        tables.push_back(entry->relid);
      } else if (const Query* level = as<Query>(node)) {
        condenses = condenses || has_grouping(level) || level->distinctClause != NIL ||
                    level->hasSubLinks || level->setOperations != nullptr;
      }
      return false;
    });
  }

  Vector<Pin> pins(const Query* query) const {
    Vector<Pin> found;
    for_each_equality(query, [&](const Var* column, const Node* value, Oid collation) {
      const RangeTblEntry* entry = rte_at(query, column->varno);
      const Const* constant = as<Const>(value);
      if (entry->rtekind == RTE_RELATION && std::ranges::count(tables, entry->relid) == 1 &&
          constant != nullptr && !constant->constisnull &&
          equal_is_identical(constant->consttype, -1, collation)) {
        found.push_back(
            {entry->relid, column->varattno, constant->consttype,
             datum_image_hash(constant->constvalue, constant->constbyval, constant->constlen)});
      }
    });
    return found;
  }

  Vector<Oid> tables;
  bool condenses = false;  // somewhere it may do without some duplicates
};

bool reads_one_table(const Query* query) {
  return list_length(query->rtable) == 1 && rte_at(query, 1)->rtekind == RTE_RELATION &&
         !query->hasSubLinks && query->cteList == NIL;
}

// Whether the view and the query pin the same column, and have no value for it in common.
bool conflict(const Vector<Pin>& view, const Vector<Pin>& query) {
  return std::ranges::any_of(view, [&](const Pin& pin) {
    bool differs = false;
    for (const Pin& other : query) {
      if (pin.table != other.table || pin.column != other.column || pin.type != other.type)
        continue;
      if (pin.hash == other.hash) return false;
      differs = true;
    }
    return differs;
  });
}

// Whether the view's groups may be single rows of the table.
bool groups_by_key(const Query* query, Oid table, const Branch& branch) {
  const List* keys = get_sortgrouplist_exprs(
      query->groupClause != NIL ? query->groupClause : query->distinctClause, query->targetList);
  Columns columns = 0;
  for (Node* key : each<Node>(keys)) {
    const Var* var = as<Var>(key);
    if (var != nullptr && rte_at(query, var->varno)->relid == table)
      columns |= column_bit(var->varattno);
  }
  return std::ranges::any_of(branch.unique_keys,
                             [&](Columns key) { return includes(columns, key); });
}

Shape shape_of(const Query* query, Oid table, const Outline& outline, const Branch& branch) {
  const bool grouped = query->hasAggs || query->groupClause != NIL || query->distinctClause != NIL;
  Shape shape{grouped && !groups_by_key(query, table, branch), 0, ~Columns{0}};
  if (std::ranges::count(outline.tables, table) != 1 || !reads_one_table(query)) return shape;
  for (const Node* condition : each<Node>(conjuncts(query->jointree->quals))) {
    if (!is_orclause(condition)) shape.filtered |= columns_in(condition, 1, true);
  }
  const Columns stored = columns_in(query->targetList, 1, false);
  const bool can_join_back =
      (grouped || shape.filtered != 0) &&
      std::ranges::any_of(branch.unique_keys, [&](Columns key) { return includes(stored, key); });
  if (!can_join_back) {
    shape.mentioned =
        stored | columns_in(query->jointree, 1, false) | columns_in(query->havingQual, 1, false);
  }
  return shape;
}

// No view is cheaper than the one row that a unique index finds.
bool looks_up_one_row(const Query* query, const Branch& branch) {
  Columns given = 0;
  for_each_equality(
      query, [&](const Var* column, const Node*, Oid) { given |= column_bit(column->varattno); });
  return std::ranges::any_of(branch.unique_keys, [&](Columns key) { return includes(given, key); });
}

const char* pinned_zone(const LiveView& view) {
  for (const PinnedSetting& setting : view.pinned) {
    if (pg_strcasecmp(setting.name, "TimeZone") == 0) return pstrdup(setting.value);
  }
  return nullptr;
}

}  // namespace

struct ViewIndex {
  Map<Oid, Branch> tables;
};

ViewIndex* build_view_index(std::span<const LiveView* const> views, ViewIndex* index) {
  if (index == nullptr) index = create<ViewIndex>();
  for (const LiveView* view : views) {
    CHECK_FOR_INTERRUPTS();
    const Query* query = copy(view->definition->query);
    const Outline outline(query);
    const auto* indexed = create<IndexedView>(
        view->relid, query, pinned_zone(*view),
        view->definition->unstable != nullptr || view->definition->follows_clock, outline.tables,
        outline.pins(query), match::offers_of(query));
    for (const Oid table : Set<Oid>(outline.tables.begin(), outline.tables.end())) {
      const auto [position, is_new] = index->tables.try_emplace(table);
      Branch& branch = position->second;
      for (const UniqueKey& key : is_new ? unique_keys(table, true) : Vector<UniqueKey>()) {
        Columns& columns = branch.unique_keys.emplace_back(0);
        for (const AttrNumber attno : key.columns) columns |= column_bit(attno);
      }
      branch.shapes[shape_of(query, table, outline, branch)].push_back(indexed);
    }
  }
  return index;
}

RangeTblEntry* match::entry_for(const IndexedView& indexed) {
  if (indexed.view == imagined_view)
    return tuplestore_entry("imagined", ExecCleanTypeFromTL(indexed.query->targetList), 0);
  return OidIsValid(indexed.view) ? relation_entry(indexed.view, false)
                                  : subquery_entry(copy(indexed.query));
}

namespace {

// Visits the views that the tree keeps, once for each table that they share with the query, until
// `visit` returns true.
bool any_view_for(const ViewIndex& index, const Query* query, bool duplicates_matter, Effort effort,
                  FunctionRef<bool(const IndexedView*)> visit) {
  const bool by_columns = effort == Effort::promising && reads_one_table(query);
  if (by_columns) {
    const auto branch = index.tables.find(rte_at(query, 1)->relid);
    if (branch == index.tables.end() || looks_up_one_row(query, branch->second)) return false;
  }
  const Outline outline(query, effort == Effort::everything);
  const Columns tested =
      by_columns
          ? columns_in(list_of(query->jointree, query->havingQual, rte_at(query, 1)->securityQuals),
                       1, false)
          : 0;
  const Columns read =
      by_columns ? columns_in(query->jointree, 1, true) | columns_in(query->targetList, 1, true)
                 : 0;
  const auto fits = [&](const Shape& shape) {
    if (effort == Effort::everything) return true;
    if (shape.grouped && !outline.condenses && duplicates_matter) return false;
    // Reading the rest from the table is as slow as the query, unless the view saves grouping.
    return !by_columns ||
           (includes(shape.mentioned, read) && (shape.grouped || includes(tested, shape.filtered)));
  };

  std::optional<Vector<Pin>> pins;
  for (const Oid table : Set<Oid>(outline.tables.begin(), outline.tables.end())) {
    const auto branch = index.tables.find(table);
    if (branch == index.tables.end()) continue;
    for (const auto& [shape, views] : branch->second.shapes) {
      if (!fits(shape)) continue;
      if (!pins) pins = effort == Effort::everything ? Vector<Pin>() : outline.pins(query);
      take_steps(std::ssize(views) / 2);
      for (const IndexedView* indexed : views) {
        if (!conflict(indexed->pins, *pins) && visit(indexed)) return true;
      }
    }
  }
  return false;
}

}  // namespace

Vector<const IndexedView*> match::views_for(const ViewIndex& index, const Query* query,
                                            bool duplicates_matter, Effort effort) {
  static uint64 calls = 0;
  ++calls;
  Vector<const IndexedView*> found;
  any_view_for(index, query, duplicates_matter, effort, [&](const IndexedView* indexed) {
    if (std::exchange(indexed->last_listed, calls) != calls) found.push_back(indexed);
    return false;
  });
  return found;
}

bool match::has_views_for(const ViewIndex& index, const Query* statement, Effort effort) {
  return any_view_for(index, statement, true, effort, [](const IndexedView*) { return true; });
}

}  // namespace livemv
