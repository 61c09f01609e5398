// A test for rows in a subquery is a join, of a kind that views are often defined with:
//     a WHERE EXISTS (SELECT FROM b WHERE c)       a JOIN b ON c, if no row of a can be repeated
//                                                  by it, or if repeats do no harm
//     a WHERE NOT EXISTS (SELECT FROM b WHERE c)   a LEFT JOIN b ON c WHERE b.x IS NULL, for a
//                                                  column x without which c fails
// A left join that finds at most one row can apply its other conditions afterwards:
//     b.x FROM a LEFT JOIN b ON key AND c          CASE WHEN c THEN b.x END
//                                                  FROM a LEFT JOIN b ON key
#include "rewrite/match/forms.hpp"

#include "analysis/form/flatten.hpp"
#include "analysis/form/safety.hpp"
#include "analysis/proof/join_keys.hpp"
#include "pg/clauses.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"
#include "pg/steps.hpp"

namespace livemv::match {
namespace {

// Makes a view's DISTINCT a GROUP BY, or removes one that its GROUP BY implies.
void simplify_distinct(Query* view) {
  if (view->distinctClause == NIL || view->hasDistinctOn || view->hasWindowFuncs ||
      view->hasTargetSRFs || view->groupingSets != NIL || has_limit(view)) {
    return;
  }
  if (!has_grouping(view)) {
    view->groupClause = std::exchange(view->distinctClause, NIL);
  } else if (is_subset(clause_expressions(view->groupClause, view),
                       clause_expressions(view->distinctClause, view))) {
    view->distinctClause = NIL;
  }
}

// Whether it only filters tables, and reads the outer query in its WHERE alone.
bool can_be_joined(const Query* subquery) {
  if (!only_filters(subquery) || subquery->hasSubLinks || subquery->jointree->fromlist == NIL ||
      has_outer_reference(subquery->jointree->fromlist) ||
      contain_volatile_functions(as_node(subquery))) {
    return false;
  }
  for (const RangeTblEntry* entry : each<RangeTblEntry>(subquery->rtable)) {
    if (entry->rtekind != RTE_JOIN &&
        (entry->rtekind != RTE_RELATION || entry->securityQuals != NIL ||
         entry->tablesample != nullptr)) {
      return false;
    }
  }
  return true;
}

class SublinkJoiner {
 public:
  SublinkJoiner(Query* query, bool tolerates_repeats)
      : query_(query), tolerates_repeats_(tolerates_repeats) {}

  // What is left of the condition once its subquery is joined, or null if it cannot be.
  Node* join(const Node* condition) {
    const bool negated = is_notclause(condition);
    const SubLink* link = as<SubLink>(negated ? get_notclausearg(condition) : as_expr(condition));
    const bool is_test = link != nullptr && (link->subLinkType == EXISTS_SUBLINK ||
                                             (link->subLinkType == ANY_SUBLINK && !negated));
    if (!is_test || !can_be_joined(cast<Query>(link->subselect)) || has_sublink(link->testexpr))
      return nullptr;

    Query* subquery = copy(cast<Query>(link->subselect));
    const Block* own = make_block(subquery);
    if (own == nullptr || !own->from->full.empty() || !own->from->optional.empty()) return nullptr;
    const int offset = list_length(query_->rtable);
    subquery->jointree->quals = all_of(copy(own->from->conditions));
    OffsetVarNodes(as_node(subquery), offset, 0);
    IncrementVarSublevelsUp(as_node(subquery), -1, 1);

    JoinGroup group;
    List* items = NIL;
    for (int table = -1; (table = bms_next_member(own->from->tables, table)) >= 0;) {
      group.tables = bms_add_member(group.tables, offset + table);
      items = lappend(items, make_from_item(offset + table));
    }
    group.conditions = list_concat(conjuncts(subquery->jointree->quals),
                                   conjuncts(test_over(link->testexpr, subquery->targetList)));
    Scope scope{list_concat_copy(query_->rtable, subquery->rtable), {}, {}};
    const Node* marker = negated ? marker_of(scope, group) : nullptr;
    if (negated ? marker == nullptr : !tolerates_repeats_ && !joins_at_most_one(scope, group))
      return nullptr;

    relied_on.insert(scope.relied_on.begin(), scope.relied_on.end());
    move_entries(query_, subquery, subquery->rtable);
    if (!negated) {
      query_->jointree->fromlist = list_concat(query_->jointree->fromlist, items);
      return all_of(group.conditions);
    }
    List*& from = query_->jointree->fromlist;
    from = list_of(make_join(query_, JOIN_LEFT, makeFromExpr(from, nullptr),
                             makeFromExpr(items, nullptr), all_of(group.conditions)));
    return make_null_test(marker, IS_NULL);
  }

  Set<Oid> relied_on;

 private:
  static const Node* marker_of(Scope& scope, const JoinGroup& group) {
    const Facts facts(&scope, group.tables, group.conditions);
    for (const Var* column : nodes_in<Var>(group.conditions)) {
      if (bms_overlap(tables_of(column), group.tables) && facts.not_null(column))
        return as_node(column);
    }
    return nullptr;
  }

  Query* query_;
  bool tolerates_repeats_;
};

// Whether it is an equality between a column of these tables and something of others.
bool joins_by_equality(const Node* condition, Relids tables) {
  const std::optional<Comparison> test = as_comparison(condition);
  return test && test->strategy == BTEqualStrategyNumber &&
         bms_membership(tables_of(condition)) == BMS_MULTIPLE &&
         bms_overlap(tables_of(condition), tables);
}

// Takes the other conditions out of a left join that finds one row without them, and returns them.
List* loosen(Scope& scope, JoinGroup& optional, Relids present) {
  if (!optional.optional.empty() || may_raise(optional.conditions)) return NIL;
  JoinGroup* bare = optional.clone();
  bare->conditions = NIL;
  List* others = NIL;
  for (Node* condition : each<Node>(optional.conditions)) {
    const bool stays = joins_by_equality(condition, optional.tables) ||
                       !bms_is_subset(tables_of(condition), bms_union(present, optional.tables));
    List*& list = stays ? bare->conditions : others;
    list = lappend(list, condition);
  }
  if (others == NIL || !joins_at_most_one(scope, *bare)) return NIL;
  optional.conditions = bare->conditions;
  return others;
}

// A copy in which the columns of `tables` are NULL unless the condition holds.
Node* masked(const void* tree, Relids tables, const Node* condition) {
  return replace_nodes(tree, [&](Node* node, int) -> Node* {
    if (!IsA(node, Var) || !bms_overlap(tables_of(node), tables)) return nullptr;
    return make_case(copy(condition), node, make_null_like(node));
  });
}

void keep_duplicates(Node* node, const SetOperationStmt* top) {
  check_stack_depth();
  auto* operation = as<SetOperationStmt>(node);
  if (operation == nullptr || operation->op != SETOP_UNION ||
      !equal(operation->colTypes, top->colTypes) ||
      !equal(operation->colCollations, top->colCollations)) {
    return;
  }
  operation->all = true;
  operation->groupClauses = NIL;
  keep_duplicates(operation->larg, top);
  keep_duplicates(operation->rarg, top);
}

// A UNION as SELECT DISTINCT * FROM (UNION ALL), or null.
Query* as_distinct_of_all(const Query* query) {
  const auto* top = cast<SetOperationStmt>(query->setOperations);
  if (top->op != SETOP_UNION || top->all || query->sortClause != NIL) return nullptr;
  Query* outer = wrap_set_operation(query);
  keep_duplicates(rte_at(outer, 1)->subquery->setOperations, top);
  outer->distinctClause = copy(top->groupClauses);
  for (TargetEntry* output : each<TargetEntry>(outer->targetList)) {
    nth<SortGroupClause>(outer->distinctClause, output->resno - 1)->tleSortGroupRef =
        assignSortGroupRef(output, outer->targetList);
  }
  return outer;
}

}  // namespace

bool only_filters(const Query* query) {
  return only_selects_and_joins(query) && query->sortClause == NIL;
}

Vector<Block*> forms_of(Query* query) {
  Vector<Block*> forms;
  if (query->commandType != CMD_SELECT || query->hasModifyingCTE) return forms;
  Query* distinct = query->setOperations != nullptr ? as_distinct_of_all(query) : nullptr;
  if (query->setOperations != nullptr) query = wrap_set_operation(query);
  for (Query* form : {merge_with_grouping(query), query, distinct, with_full_sides_merged(query)}) {
    if (Block* block = form != nullptr ? make_block(form) : nullptr) forms.push_back(block);
  }
  return forms;
}

Vector<Block*> forms_of_view(const Query* definition) {
  Query* view = fold_constants(definition);
  simplify_distinct(view);
  return forms_of(view);
}

std::optional<Rewritten> with_sublinks_joined(const Block& block, bool duplicates_matter) {
  if (!has_sublink(block.query->jointree->quals)) return std::nullopt;
  Query* query = copy(block.query);
  SublinkJoiner joiner(query, ignores_repeated_rows(block, duplicates_matter));
  List* conditions = NIL;
  for (Node* condition : each<Node>(conjuncts(query->jointree->quals))) {
    Node* joined = joiner.join(condition);
    conditions = lappend(conditions, joined != nullptr ? joined : condition);
  }
  if (list_length(query->rtable) == list_length(block.query->rtable)) return std::nullopt;
  query->jointree->quals = all_of(conditions);
  return Rewritten{query, {}, joiner.relied_on};
}

std::optional<Rewritten> with_bare_left_joins(const Block& block) {
  if (block.from->optional.empty() || !block.sets.empty()) return std::nullopt;
  const bool reads_only_columns = !any_node(block.query, [](Node* node, int) {
    return IsA(node, SubLink) || (IsA(node, Var) && cast<Var>(node)->varattno <= 0) ||
           (IsA(node, RangeTblEntry) && cast<RangeTblEntry>(node)->lateral);
  });
  if (!reads_only_columns) return std::nullopt;
  Scope scope{block.query->rtable, {}, {}};
  JoinGroup* from = block.from->clone();
  Query* query = nullptr;
  for (JoinGroup* optional : from->optional) {
    const List* others = loosen(scope, *optional, from->tables);
    if (others == NIL) continue;
    if (query == nullptr) query = copy(block.query);
    const auto mask = [&](const void* tree) {
      return masked(tree, optional->tables, all_of(others));
    };
    from->for_each_clause([&](List*& clause) {
      if (&clause != &optional->conditions) clause = as<List>(mask(clause));
    });
    query->targetList = as<List>(mask(query->targetList));
    query->havingQual = mask(query->havingQual);
  }
  if (query == nullptr) return std::nullopt;
  return Rewritten{with_joins(query, *from), {}, scope.relied_on};
}

std::optional<Rewritten> solve(const Problem& problem, bool split) {
  MemoryContext caller = CurrentMemoryContext;
  std::optional<Rewritten> found;
  const auto try_pairing = [&](Pairing& pairing) {
    Query* result =
        drop_unpaired_tables(pairing) && align_joins(pairing) && gather_policies(pairing)
            ? write_substitute(pairing, split)
            : nullptr;
    // What a step made of a search that was cut short is not to be trusted.
    if (result == nullptr || out_of_steps()) return out_of_steps();
    const InContext in_caller(caller);
    found = Rewritten{copy(result), {}, pairing.scope.relied_on, pairing.scope.key_checked};
    return true;
  };
  const auto search = [&] { for_each_pairing(problem, try_pairing); };
  Scratch().run([&] {
    has_sublink(problem.view->query) ? search() : without_canonical_sublinks(search);
    const char*& reason = problem.diagnosis->reason;
    if (reason != nullptr) reason = MemoryContextStrdup(caller, reason);
  });
  return found;
}

}  // namespace livemv::match
