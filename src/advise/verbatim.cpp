#include "advise/verbatim.hpp"

#include "advise/estimate.hpp"
#include "advise/lift.hpp"
#include "advise/parameters.hpp"
#include "pg/clauses.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"

namespace livemv::advise {
namespace {

// Whether it has a condition like `customer = 42`, whose constant is likely to differ next time.
bool is_lookup(const Query* level) {
  return any_node(level->jointree, [&](Node* node, int depth) {
    std::optional<Comparison> test = as_comparison(node);
    if (!test) test = as_array_comparison(node);
    if (depth > 0 || !test || test->strategy != BTEqualStrategyNumber) return false;
    if (!bms_is_empty(tables_of(test->right))) std::swap(test->left, test->right);
    return tables_of(test->left) != nullptr && !contain_var_clause(test->right) &&
           !has_outer_reference(test->right) && !has_few_values(level, test->left);
  });
}

bool varies(const Statement& statement) {
  const auto looks_up = [](Node* node, int) {
    return IsA(node, Query) && is_lookup(cast<Query>(node));
  };
  return statement.is_normalized || has_parameter(statement.query) ||
         any_node(statement.query, looks_up);
}

// Whether the statement only groups. The sketch that keeps its conditions has then been tried
// already, and has the same rows.
bool only_groups(const Statement& statement) {
  Query* query = statement.query;
  return query->havingQual == nullptr && !has_limit(query) &&
         !sketches_of(query, false, statement).exact.empty();
}

// A view has no order, so it stores what the statement sorts by.
Query* as_definition(Query* query) {
  for (SortGroupClause* clause : each<SortGroupClause>(query->sortClause))
    get_sortgroupclause_tle(clause, query->targetList)->resjunk = false;
  if (!has_limit(query) && !query->hasDistinctOn) query->sortClause = NIL;
  return query;
}

}  // namespace

std::optional<Sketch> verbatim_sketch(const Statement& statement) {
  List* tables = NIL;
  for (const RangeTblEntry* entry : nodes_in<RangeTblEntry>(statement.query)) {
    if (entry->rtekind == RTE_RELATION)
      tables = lappend(tables, relation_entry(entry->relid, entry->inh));
  }
  if (tables == NIL || varies(statement) || only_groups(statement)) return std::nullopt;
  return Sketch{.tables = tables,
                .from = create<JoinGroup>(),
                .groupings = {{NIL, std::max(plan_of_tree(statement.query)->plan_rows, 1.0)}},
                .role = statement.role,
                .verbatim = as_definition(parse_query(statement.text))};
}

}  // namespace livemv::advise
