// Flattening works on a copy, one level at a time. A level first inlines its CTEs and has its
// subqueries flattened. Then it spells out what its Vars stand for, merges its simple subqueries,
// and numbers what is left of its range table.
#include "analysis/form/flatten.hpp"

#include "analysis/form/barrier.hpp"
#include "analysis/form/expression.hpp"
#include "analysis/form/flatten_steps.hpp"
#include "pg/catalogs.hpp"
#include "pg/clauses.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"
#include "pg/steps.hpp"

namespace livemv {
namespace {

// How many nodes the CTEs that are read more than once may add to one statement.
constexpr int duplication_budget = 20000;

// `inner` is the query that holds `node`, `depth` levels below the one whose Vars are replaced.
Node* substitute(Node* node, Query* inner, int depth, FunctionRef<Node*(const Var*)> meaning) {
  if (const Var* var = as<Var>(node)) {
    Node* expr = var->varlevelsup == static_cast<Index>(depth) ? meaning(var) : nullptr;
    if (expr == nullptr) return node;
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    expr = copy(expr);
    if (depth > 0) IncrementVarSublevelsUp(expr, depth, 0);
    return substitute(expr, inner, depth, meaning);
  }
  if (IsA(node, SubLink)) inner->hasSubLinks = true;
  if (Query* query = as<Query>(node)) {
    check_stack_depth();
    const auto descend = [&](Node* child) { return substitute(child, query, depth + 1, meaning); };
    return as_node(mutate_query(query, descend, QTW_DONT_COPY_QUERY));
  }
  return mutate_children(node,
                         [&](Node* child) { return substitute(child, inner, depth, meaning); });
}

// Makes every RIGHT JOIN a LEFT JOIN, and returns the entries that an outer join nulls.
Relids orient_joins(Query* query) {
  Relids nullable = nullptr;
  for_each_join_node(query->jointree, [&](Node* item, bool nulled) {
    JoinExpr* join = as<JoinExpr>(item);
    if (nulled && !IsA(item, FromExpr))
      nullable = bms_add_member(nullable,
                                join != nullptr ? join->rtindex : cast<RangeTblRef>(item)->rtindex);
    if (join == nullptr) return;
    if (join->rtindex == 0) join->rtindex = add_join_entry(query, join->jointype);
    if (join->jointype == JOIN_RIGHT) {
      std::swap(join->larg, join->rarg);
      join->jointype = rte_at(query, join->rtindex)->jointype = JOIN_LEFT;
    }
    join->isNatural = false;
    join->usingClause = NIL;
    join->alias = join->join_using_alias = nullptr;
  });
  return nullable;
}

bool is_dropped(const Query* query, const Node* column) {
  const Var* var = as<Var>(column);
  return column == nullptr ||
         (var != nullptr && get_rte_attribute_is_dropped(rte_at(query, var->varno), var->varattno));
}

// Null for a table whose columns are all dropped.
Node* row_of_columns(const Query* query, const Var* whole) {
  const RangeTblEntry* entry = rte_at(query, whole->varno);
  RowExpr* row = makeNode(RowExpr);
  row->row_typeid = whole->vartype;
  row->row_format = COERCE_IMPLICIT_CAST;
  row->location = -1;
  const auto add = [&](const void* field, int position) {
    row->args = lappend(row->args, as_node(field));
    if (whole->vartype != RECORDOID) return;
    row->colnames = lappend(row->colnames, list_nth(entry->eref->colnames, position));
  };
  if (entry->rtekind == RTE_RELATION) {
    // The executor ignores what stands in a dropped column's place, but the planner tests it for
    // `row IS NOT NULL`. Repeating another column changes neither.
    const auto columns = columns_of_relation(entry->relid);
    const auto other = std::ranges::find(columns, false, &FormData_pg_attribute::attisdropped);
    for (const auto* column : columns) {
      if (other == columns.end()) return nullptr;
      const AttrNumber attno = (column->attisdropped ? *other : column)->attnum;
      add(column_of(query, whole->varno, attno), column->attnum - 1);
    }
  } else if (entry->rtekind == RTE_SUBQUERY) {
    for (TargetEntry* output : each<TargetEntry>(outputs_of(entry->subquery))) {
      add(makeVarFromTargetEntry(whole->varno, output), output->resno - 1);
    }
  } else {
    for (int i = 0; i < list_length(entry->joinaliasvars); ++i) {
      const Node* column = nth<Node>(entry->joinaliasvars, i);
      if (!is_dropped(query, column)) add(column, i);
    }
  }
  return as_node(row);
}

// Spells out the Vars of joins and of the grouping entry, and whole rows. Returns the joins whose
// whole row has no such spelling.
Bitmapset* resolve_vars(Query* query, const Bitmapset* nullable) {
  Bitmapset* kept_joins = nullptr;
  const auto meaning = [&](const Var* var) -> Node* {
    const RangeTblEntry* entry = rte_at(query, var->varno);
    if (const List* keys = group_expressions(entry)) return nth<Node>(keys, var->varattno - 1);
    if (var->varattno != 0) {
      return entry->rtekind == RTE_JOIN ? nth<Node>(entry->joinaliasvars, var->varattno - 1)
                                        : nullptr;
    }
    const bool nulled = bms_is_member(var->varno, nullable);
    if (entry->rtekind == RTE_JOIN) {
      if (!nulled || !nulls_whole_joins) return row_of_columns(query, var);
      kept_joins = bms_add_member(kept_joins, var->varno);
      return nullptr;
    }
    // A sublink may read a grouping key only if that is a Var.
    const bool maybe_key =
        query->groupingSets != NIL || (query->groupClause != NIL && var->varlevelsup > 0);
    const bool has_columns = entry->rtekind == RTE_RELATION || entry->rtekind == RTE_SUBQUERY;
    return has_columns && !nulled && !maybe_key ? row_of_columns(query, var) : nullptr;
  };

  bool needed = false;
  for_each_var(query, [&](Var* var) {
    const RangeTblEntry* entry = rte_at(query, var->varno);
    needed |= var->varattno == 0 || entry->rtekind == RTE_JOIN || group_expressions(entry) != NIL;
  });
  if (needed) substitute_vars(query, meaning);
  forget_group_entry(query);

  int index = 0;
  for (RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
    if (bms_is_member(++index, kept_joins) || entry->rtekind != RTE_JOIN) continue;
    entry->joinaliasvars = entry->joinleftcols = entry->joinrightcols = entry->eref->colnames = NIL;
    entry->joinmergedcols = 0;
    entry->alias = entry->join_using_alias = nullptr;
  }
  return kept_joins;
}

// Moves a table down into a subquery that computes its virtual columns. Merging then puts their
// expressions in place wherever outer joins and grouping sets allow.
void compute_virtual_columns(Query* query, int index, const Bitmapset* read) {
  RangeTblEntry* entry = rte_at(query, index);
  Map<AttrNumber, Node*> expressions;
  for (int attno = -1; (attno = bms_next_member(read, attno)) >= 0;) {
    const auto column = static_cast<AttrNumber>(attno);
    if (Node* expr = virtual_column_expression(entry->relid, column)) expressions[column] = expr;
  }
  if (expressions.empty()) return;

  Query* inner = make_select();
  move_entries(inner, query, list_of(copy(entry)));
  inner->jointree->fromlist = list_of(make_from_item(1));
  entry->eref->colnames = NIL;
  for (const auto* column : columns_of_relation(entry->relid)) {
    const void* output = makeNullConst(INT4OID, -1, InvalidOid);
    if (expressions.contains(column->attnum)) {
      output = expressions[column->attnum];
    } else if (bms_is_member(column->attnum, read)) {
      output = column_of(inner, 1, column->attnum);
    }
    char* name = add_output(inner, output, NameStr(column->attname))->resname;
    entry->eref->colnames = lappend(entry->eref->colnames, makeString(name));
  }
  make_subquery(entry, inner);
}

void compute_virtual_columns(Query* query) {
  if (!has_virtual_columns || query->rowMarks != NIL) return;
  Map<int, Bitmapset*> read;
  for_each_var(query, [&](Var* var) {
    read[var->varno] = bms_add_member(read[var->varno], std::max<int>(var->varattno, 0));
  });
  for (const auto& [index, columns] : read) {
    const RangeTblEntry* entry = rte_at(query, index);
    if (entry->rtekind == RTE_RELATION && entry->securityQuals == NIL &&
        entry->tablesample == nullptr && !bms_is_member(0, columns)) {
      compute_virtual_columns(query, index, columns);
    }
  }
}

void number_entries(Query* query, Node* item, List*& kept, Vector<int>& numbers) {
  check_stack_depth();
  const auto keep = [&](int& index) {
    kept = lappend(kept, rte_at(query, index));
    index = numbers[index] = list_length(kept);
  };
  if (JoinExpr* join = as<JoinExpr>(item)) {
    number_entries(query, join->larg, kept, numbers);
    number_entries(query, join->rarg, kept, numbers);
    keep(join->rtindex);
  } else if (const FromExpr* from = as<FromExpr>(item)) {
    for (Node* child : each<Node>(from->fromlist)) number_entries(query, child, kept, numbers);
  } else if (const SetOperationStmt* operation = as<SetOperationStmt>(item)) {
    number_entries(query, operation->larg, kept, numbers);
    number_entries(query, operation->rarg, kept, numbers);
  } else {
    keep(cast<RangeTblRef>(item)->rtindex);
  }
}

void drop_unused_entries(Query* query) {
  List* kept = NIL;
  Vector<int> numbers(list_length(query->rtable) + 1, 0);
  if (query->setOperations != nullptr) number_entries(query, query->setOperations, kept, numbers);
  number_entries(query, as_node(query->jointree), kept, numbers);
  query->rtable = kept;
  for (RowMarkClause* mark : each<RowMarkClause>(query->rowMarks)) mark->rti = numbers[mark->rti];
  for_each_var(query, [&](Var* var) {
    if (numbers[var->varno] == 0) elog(ERROR, "a Var refers to an entry that is not in FROM");
    var->varnosyn = var->varno = numbers[var->varno];
  });
}

void find_lateral_entries(Query* query) {
  for (RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
    const List* parts = list_of(entry->subquery, entry->functions, entry->tablefunc,
                                values_of(entry), entry->tablesample);
    entry->lateral = tables_of(parts) != nullptr;
  }
}

// EXISTS reads no output, so SELECT * there must not count as reading every column.
void drop_outputs(Query* query) {
  if (query->setOperations != nullptr || has_grouping(query) || query->hasWindowFuncs ||
      query->hasTargetSRFs || query->limitOffset != nullptr ||
      query->limitOption == LIMIT_OPTION_WITH_TIES || has_outer_aggregate(query) ||
      contain_volatile_functions(as_node(query->targetList))) {
    return;
  }
  query->targetList = query->sortClause = query->distinctClause = query->windowClause = NIL;
  query->hasDistinctOn = false;
}

void flatten_level(Query* query, int& budget);

void flatten_below(Node* node, int& budget) {
  if (const SubLink* link = as<SubLink>(node); link && link->subLinkType == EXISTS_SUBLINK) {
    drop_outputs(cast<Query>(link->subselect));
  }
  if (Query* query = as<Query>(node)) {
    flatten_level(query, budget);
  } else {
    walk_children(node, [&](Node* child) { return flatten_below(child, budget), false; });
  }
}

void flatten_level(Query* query, int& budget) {
  check_stack_depth();
  CHECK_FOR_INTERRUPTS();
  if (out_of_steps()) return;
  inline_ctes(query, budget);
  walk_query(
      query, [&](Node* part) { return flatten_below(part, budget), false; },
      QTW_IGNORE_JOINALIASES);
  if (query->commandType != CMD_SELECT || out_of_steps()) return;

  if (resolve_vars(query, orient_joins(query)) == nullptr) {
    compute_virtual_columns(query);
    merge_subqueries(query);
  }
  drop_unused_entries(query);
  find_lateral_entries(query);
}

Query* flatten_in_place(Query* query) {
  int budget = duplication_budget;
  flatten_level(query, budget);
  for (Var* var : nodes_in<Var>(query)) clear_marks(var);
  return query;
}

}  // namespace

void substitute_vars(Query* query, FunctionRef<Node*(const Var*)> meaning) {
  mutate_query(
      query, [&](Node* part) { return substitute(part, query, 0, meaning); }, QTW_DONT_COPY_QUERY);
}

void tidy_range_table(Query* query) {
  *query = *copy(query);
  drop_unused_entries(query);
  find_lateral_entries(query);
}

Query* flatten(const Query* query) {
  if (query->commandType == CMD_UTILITY) return copy(query);
  Query* flat = flatten_in_place(copy(query));
  // The server computes a CTE that is read twice before it applies the readers' conditions. Only
  // the flat form shows what those are once the CTE's outputs are spelled out.
  if (shared_ctes(query).empty() || !has_risky_condition(fold_constants(flat))) return flat;
  Query* materialized = copy(query);
  for (CommonTableExpr* cte : shared_ctes(materialized))
    cte->ctematerialized = CTEMaterializeAlways;
  return flatten_in_place(materialized);
}

}  // namespace livemv
