// Says what each stored column means, and picks the rows of one grouping set from a view with many.
//     SELECT a, b, grouping(a, b) AS level, sum(x) FROM t GROUP BY ROLLUP (a, b)
// can be read as GROUP BY a under `level = 1`. Without that column, `a IS NOT NULL AND b IS NULL`
// picks the same rows only if neither a nor b is ever NULL in the sources.
//
// The groups of an outer join can be read as those of the inner join, through the aggregates that
// skip the null-extended rows:
//     SELECT c.id, count(s.id) AS n, sum(s.price)
//     FROM customer c LEFT JOIN sale s ON ... GROUP BY 1
// has the inner join's groups where n > 0, and n is their count(*).
#include "analysis/aggregate/weighting.hpp"
#include "pg/query.hpp"
#include "rewrite/match/draft.hpp"

namespace livemv::match {
namespace {

// Returns -1 if the list has no equal node.
int position_in(const List* list, const void* node) {
  for (int i = 0; i < list_length(list); ++i) {
    if (equal(list_nth(list, i), node)) return i;
  }
  return -1;
}

// Whether it reads a system column or a whole row, whose stored value may no longer be the
// source's.
bool reads_row_identity(const Node* expr) {
  return any_node(expr,
                  [](Node* node, int) { return IsA(node, Var) && cast<Var>(node)->varattno <= 0; });
}

struct Contents {
  Relids keys = nullptr;  // those that it reads outside aggregates
  bool summary = false;
  bool by_set = false;  // it may depend on the row's grouping set in another way
};

void inspect(const Block& view, Node* node, Contents& contents) {
  if (const int key = position_in(view.keys, node); key >= 0) {
    contents.keys = bms_add_member(contents.keys, key);
    contents.summary = contents.summary || !has_one_spelling(node);
  } else if (IsA(node, Aggref)) {
    contents.summary = true;
  } else if (IsA(node, GroupingFunc) || IsA(node, SubLink)) {
    contents.summary = true;
    contents.by_set = contents.by_set || !view.sets.empty();
  } else {
    walk_children(node, [&](Node* child) { return inspect(view, child, contents), false; });
  }
}

// Says what a stored column means in rows that are all grouped by the keys in `set`, or that it is
// of no use there. If the rows are those of several grouping sets, `asked` has the keys of them
// all. The view has NULL for any other key, where the query would compute it.
std::optional<Kind> kind_of(const Block& view, Relids set, std::optional<Relids> asked,
                            Node* definition) {
  if (reads_row_identity(definition)) return std::nullopt;
  Contents contents;
  inspect(view, definition, contents);
  if (!bms_is_subset(contents.keys, asked.value_or(set))) return std::nullopt;
  if (has_window_call(definition) || expression_returns_set(definition)) return Kind::late;
  if (!view.grouped) return Kind::exact;
  if (contents.by_set || !bms_is_subset(contents.keys, set))
    return asked ? std::optional(Kind::summary) : std::nullopt;
  if (!contents.summary) return Kind::exact;
  return list_member(view.keys, definition) ? Kind::spelling : Kind::summary;
}

// Every output with the column that stores it. Empty if the relation has other columns by now.
Vector<Column> stored_outputs(const Pairing& pairing) {
  Vector<Column> columns;
  const Oid relid = pairing.indexed->view;
  const bool exists = OidIsValid(relid) && relid != imagined_view;
  AttrNumber attno = 0;
  for (TargetEntry* output : each<TargetEntry>(outputs_of(pairing.view->query))) {
    Var* stored = exists ? nullptr : makeVarFromTargetEntry(pairing.view_entry, output);
    if (stored == nullptr) {
      HeapTuple tuple = SearchSysCache2(ATTNUM, ObjectIdGetDatum(relid), Int16GetDatum(++attno));
      if (!HeapTupleIsValid(tuple)) return {};
      const auto* column = reinterpret_cast<Form_pg_attribute>(GETSTRUCT(tuple));
      // A dropped column has an output too. It has no type, and so is left out below.
      stored = makeVar(pairing.view_entry, attno, column->atttypid, column->atttypmod,
                       column->attcollation, 0);
      ReleaseSysCache(tuple);
    }
    Node* definition = as_node(output->expr);
    const bool same_typmod = stored->vartypmod < 0 || stored->vartypmod == exprTypmod(definition);
    if (stored->vartype == exprType(definition) && same_typmod)
      columns.push_back({stored, definition, Kind::exact});
  }
  return columns;
}

// Whether rows in which these tables are null-extended leave a summary as it is.
bool skips_rows_without(const Node* summary, Relids tables) {
  if (const Aggref* call = as<Aggref>(summary)) {
    return ignores_nulls(call) && is_null_without(nth<TargetEntry>(call->args, 0)->expr, tables);
  }
  return !IsA(summary, Var) && !IsA(summary, SubLink) && !IsA(summary, GroupingFunc) &&
         !walk_children(summary, [&](Node* part) { return !skips_rows_without(part, tables); });
}

// Reads the groups of an outer join as those of the inner join. That takes a stored count of the
// rows that have the part.
std::optional<Layout> by_count(Pairing& pairing, const Layout& whole, const Presence& presence) {
  Relids tables = presence.group->all_tables();
  const Facts facts(&pairing.scope, pairing.view->from->tables, pairing.view->from->conditions);
  Layout layout{{}, whole.keys, NIL, false, &presence};
  for (const Column& column : whole.columns) {
    // A key's spelling may be that of a row without the part.
    if (column.kind == Kind::exact) layout.columns.push_back(column);
    if (column.kind != Kind::summary ||
        !skips_rows_without(definition_before(presence, column), tables)) {
      continue;
    }
    layout.columns.push_back(column);
    if (equal(facts.canonical(column.definition), count_rows())) {
      layout.filter =
          list_of(make_comparison(column.stored, BTGreaterStrategyNumber, make_bigint(0)));
    }
  }
  return layout.filter != NIL ? std::optional(layout) : std::nullopt;
}

class Layouts {
 public:
  explicit Layouts(Pairing& pairing)
      : pairing_(pairing), view_(*pairing.view), outputs_(stored_outputs(pairing)) {}

  Layout with_keys(Relids set, std::optional<Relids> asked = std::nullopt) const {
    Layout layout;
    layout.keeps_sets = asked.has_value();
    for (int key = -1; (key = bms_next_member(set, key)) >= 0;) {
      layout.keys = lappend(layout.keys, list_nth(view_.keys, key));
    }
    for (const Column& output : outputs_) {
      if (const std::optional<Kind> kind = kind_of(view_, set, asked, output.definition)) {
        layout.columns.push_back({output.stored, output.definition, *kind});
      }
    }
    return layout;
  }

  // The conditions that only the rows of one grouping set pass.
  std::optional<List*> filter_for(size_t chosen) const {
    const Facts facts(&pairing_.scope, view_.from->tables, view_.from->conditions);
    List* filter = NIL;
    for (size_t other = 0; other < view_.sets.size(); ++other) {
      if (other == chosen) continue;
      Node* test = tell_apart(facts, view_.sets[chosen], view_.sets[other]);
      if (test == nullptr) return std::nullopt;
      filter = list_append_unique(filter, test);
    }
    return filter;
  }

  // The view's rows for all the query's grouping sets, if it has each of them.
  std::optional<Layout> with_query_sets() const {
    const Block& query = *pairing_.query;
    if (query.sets.empty()) return std::nullopt;
    Vector<size_t> chosen;
    Relids common = bms_add_range(nullptr, 0, list_length(view_.keys));
    Relids asked = nullptr;
    for (Relids wanted : query.sets) {
      Relids set = nullptr;
      for (int key = -1; (key = bms_next_member(wanted, key)) >= 0;) {
        const int position = position_in(view_.keys, list_nth(query.keys, key));
        // Whether an output that equals a constant key is nulled depends on how it was written.
        if (position < 0 || !contain_var_clause(nth<Node>(query.keys, key))) return std::nullopt;
        set = bms_add_member(set, position);
      }
      size_t i = 0;
      while (i < view_.sets.size() &&
             (!bms_equal(view_.sets[i], set) || std::ranges::count(chosen, i) > 0))
        ++i;
      if (i == view_.sets.size()) return std::nullopt;
      chosen.push_back(i);
      common = bms_intersect(common, set);
      asked = bms_union(asked, set);
    }
    Layout layout = with_keys(common, asked);
    if (chosen.size() == view_.sets.size()) return layout;
    List* alternatives = NIL;
    for (const size_t set : chosen) {
      const std::optional<List*> filter = filter_for(set);
      if (!filter) return std::nullopt;
      alternatives = lappend(alternatives, all_of(*filter));
    }
    layout.filter = list_of(any_of(alternatives));
    return layout;
  }

 private:
  int64 grouping_value(const GroupingFunc* call, Relids set) const {
    int64 level = 0;
    for (Node* argument : each<Node>(call->args)) {
      level = level * 2 + (bms_is_member(position_in(view_.keys, argument), set) ? 0 : 1);
    }
    return level;
  }

  Node* tell_apart(const Facts& facts, Relids set, Relids other) const {
    for (const Column& output : outputs_) {
      const auto* call = as<GroupingFunc>(output.definition);
      if (call != nullptr && is_subset(call->args, view_.keys) &&
          grouping_value(call, set) != grouping_value(call, other)) {
        Node* level = fold_call(convert(make_bigint(grouping_value(call, set)), INT4OID));
        return make_comparison(output.stored, BTEqualStrategyNumber, level);
      }
    }
    for (const Column& output : outputs_) {
      const int key = position_in(view_.keys, output.definition);
      if (key >= 0 && bms_is_member(key, set) != bms_is_member(key, other) &&
          facts.not_null(output.definition)) {
        return make_null_test(output.stored, bms_is_member(key, set) ? IS_NOT_NULL : IS_NULL);
      }
    }
    return nullptr;
  }

  Pairing& pairing_;
  const Block& view_;
  Vector<Column> outputs_;
};

}  // namespace

bool is_plain_selection(const Block& view) {
  return view.sets.empty() && view.query->havingQual == nullptr && !view.query->hasWindowFuncs &&
         !cuts_rows(view.query);
}

Node* definition_before(const Presence& presence, const Column& column) {
  if (presence.outputs == NIL) return column.definition;
  return as_node(nth<TargetEntry>(presence.outputs, column.stored->varattno - 1)->expr);
}

Vector<Layout> layouts_of(Pairing& pairing) {
  const Block& view = *pairing.view;
  const Layouts builder(pairing);
  Vector<Layout> layouts;
  if (view.sets.empty()) {
    Relids all = view.keys != NIL ? bms_add_range(nullptr, 0, list_length(view.keys) - 1) : nullptr;
    layouts.push_back(builder.with_keys(all));
    if (!view.grouped || !is_plain_selection(view)) return layouts;
    for (const Presence& presence : pairing.presences) {
      if (auto counted = by_count(pairing, layouts[0], presence)) layouts.push_back(*counted);
    }
    return layouts;
  }
  if (std::optional<Layout> same = builder.with_query_sets()) layouts.push_back(*same);
  for (size_t set = 0; set < view.sets.size(); ++set) {  // the server sorts them by size
    CHECK_FOR_INTERRUPTS();
    Layout layout = builder.with_keys(view.sets[set]);
    if (const std::optional<List*> filter = builder.filter_for(set)) {
      layout.filter = *filter;
      layouts.push_back(layout);
    } else {
      const bool would_serve = list_difference(pairing.query->keys, layout.keys) == NIL;
      pairing.reject(would_serve ? MatchStep::outputs : MatchStep::joins,
                     "the view has no GROUPING() column that tells its grouping sets apart");
    }
  }
  return layouts;
}

}  // namespace livemv::match
