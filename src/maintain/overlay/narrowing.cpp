// Carries a reader's conditions backwards through a program.
//
//   view    SELECT s.id, sum(amount) AS total FROM sales JOIN shops s ON s.id = shop GROUP BY 1
//   reader  WHERE id = 7 AND total > 100
//
//   the groups  id = 7 AND total > 100
//   the join    id = 7                    Only a condition on its key passes a grouping.
//   shops       id = 7
//   sales       shop = 7                  The join's equality carries it over.
//
// Each stage says which of its conditions hold of its queries' rows. Where such an output is a
// column of a leaf, that is a fact about the leaf. Going down the join tree, and into subqueries,
// each equality that a row must meet turns a fact about one column into a fact about the other.
// An input keeps only the conditions on which all its leaves agree.
//
// Every comparison rejects NULL, so a row that an outer join pads for want of a rejected row is
// rejected too.
#include "maintain/overlay/narrowing.hpp"
#include "analysis/form/join_tree.hpp"
#include "analysis/form/safety.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// A row of the entry matters only if it passes. The comparison's column is an attribute number.
struct EntryFact {
  const RangeTblEntry* entry;
  ColumnComparison comparison;

  bool operator==(const EntryFact&) const = default;
};
using EntryFacts = Vector<EntryFact>;

struct Level {
  const RangeTblEntry* entry_of(const Var* var) const {
    const Level* owner = this;
    for (Index up = 0; up < var->varlevelsup; ++up) owner = owner->outer;
    return rte_at(owner->query, var->varno);
  }

  const Query* query;
  const Level* outer;
};

const Var* column_in(const void* expr) {
  while (const auto* relabelled = as<RelabelType>(expr)) expr = relabelled->arg;
  const Var* var = as<Var>(expr);
  return var != nullptr && var->varattno > 0 ? var : nullptr;
}

// What a comparison of `from` says of `to`, where the two are equal. Their types may differ within
// one operator family, as integer and bigint do.
std::optional<ColumnComparison> carried(ColumnComparison comparison, const OpExpr* equality,
                                        const Var* from, const Var* to) {
  const TypeCacheEntry* source = lookup_type_cache(from->vartype, TYPECACHE_BTREE_OPFAMILY);
  const TypeCacheEntry* target = lookup_type_cache(to->vartype, TYPECACHE_BTREE_OPFAMILY);
  const Oid family = source->btree_opf;
  if (!respects_equality(comparison, from->vartype, equality->inputcollid) ||
      target->btree_opf != family || !never_leaks(equality->opno, from->vartype) ||
      get_op_opfamily_strategy(equality->opno, family) != BTEqualStrategyNumber) {
    return std::nullopt;
  }
  comparison.column = to->varattno;
  if (source->btree_opintype == target->btree_opintype) return comparison;
  // Other families compare some pairs of types by a cast that loses something.
  if (family != INTEGER_BTREE_FAM_OID) return std::nullopt;
  Oid column_type = InvalidOid;
  Oid value_type = InvalidOid;
  op_input_types(comparison.operation, &column_type, &value_type);
  const auto strategy = static_cast<int16>(get_op_opfamily_strategy(comparison.operation, family));
  comparison.operation = get_opfamily_member(family, target->btree_opintype, value_type, strategy);
  return OidIsValid(comparison.operation) ? std::optional(comparison) : std::nullopt;
}

// Adds what follows from the facts, for rows that meet the conditions.
EntryFacts with_equalities(EntryFacts facts, const List* conditions, const Level& level) {
  for (size_t i = 0; i < facts.size(); ++i) {
    CHECK_FOR_INTERRUPTS();
    const EntryFact fact = facts[i];
    for (const Node* condition : each<Node>(conditions)) {
      const auto* equality = as<OpExpr>(condition);
      if (equality == nullptr || list_length(equality->args) != 2) continue;
      for (const int side : {0, 1}) {
        const Var* from = column_in(nth<Node>(equality->args, side));
        const Var* to = column_in(nth<Node>(equality->args, 1 - side));
        if (from == nullptr || to == nullptr || level.entry_of(from) != fact.entry ||
            from->varattno != fact.comparison.column) {
          continue;
        }
        const std::optional<ColumnComparison> other = carried(fact.comparison, equality, from, to);
        if (other && std::ranges::count(facts, EntryFact{level.entry_of(to), *other}) == 0)
          facts.push_back({level.entry_of(to), *other});
      }
    }
  }
  return facts;
}

// The facts about each entry of one query, at any depth.
class Places {
 public:
  // `rows` applies to the query's outputs.
  Places(const Query* query, const DeltaFilter& rows) {
    const Level top{query, nullptr};
    EntryFacts facts;
    for (ColumnComparison comparison : rows.comparisons()) {
      const Var* var = column_in(nth<TargetEntry>(query->targetList, comparison.column)->expr);
      if (var == nullptr) continue;
      comparison.column = var->varattno;
      facts.push_back({top.entry_of(var), comparison});
    }
    if (!facts.empty()) visit_query(top, facts);
  }

  DeltaFilter filter_at(const Program& program, const RangeTblEntry* leaf, InputId input) const {
    DeltaFilter filter;
    for (const EntryFact& fact : found_) {
      if (fact.entry != leaf) continue;
      ColumnComparison comparison = fact.comparison;
      comparison.column = program.column_at(input, static_cast<AttrNumber>(comparison.column));
      filter.add(comparison);
    }
    return filter;
  }

 private:
  void visit_query(const Level& level, const EntryFacts& outside) {
    const Query* query = level.query;
    const EntryFacts facts =
        with_equalities(outside, required_conditions_of(query->jointree), level);
    visit_joins(as_node(query->jointree), level, facts);
    for (const SubLink* link : nodes_in<SubLink>(query->jointree, 0))
      visit_query({cast<Query>(link->subselect), &level}, facts);
    // An aggregate may give a row although FROM gave none, so only the top query's outputs are
    // known to be computed from rows that pass.
    const EntryFacts& for_outputs = level.outer == nullptr ? facts : outside;
    for (const SubLink* link : nodes_in<SubLink>(query->targetList, 0))
      visit_query({cast<Query>(link->subselect), &level}, for_outputs);
  }

  // The facts already hold what follows from the node's required conditions.
  void visit_joins(const Node* node, const Level& level, const EntryFacts& facts) {
    check_stack_depth();
    if (const auto* item = as<RangeTblRef>(node)) {
      const RangeTblEntry* entry = rte_at(level.query, item->rtindex);
      std::ranges::copy_if(facts, std::back_inserter(found_),
                           [&](const EntryFact& fact) { return fact.entry == entry; });
      if (entry->rtekind == RTE_SUBQUERY) visit_query({entry->subquery, &level}, facts);
    } else if (const auto* from = as<FromExpr>(node)) {
      for (const Node* child : each<Node>(from->fromlist)) visit_joins(child, level, facts);
    } else if (const auto* join = cast<JoinExpr>(node); join->jointype == JOIN_INNER) {
      visit_joins(join->larg, level, facts);
      visit_joins(join->rarg, level, facts);
    } else if (join->jointype == JOIN_LEFT) {
      visit_joins(join->larg, level, facts);
      const List* met = list_concat(conjuncts(join->quals), required_conditions_of(join->rarg));
      visit_joins(join->rarg, level, with_equalities(facts, met, level));
    }
  }

  EntryFacts found_;
};

DeltaFilter common_to(const DeltaFilter& left, const DeltaFilter& right) {
  DeltaFilter both;
  for (const ColumnComparison& comparison : left.comparisons()) {
    if (right.contains(comparison)) both.add(comparison);
  }
  return both;
}

}  // namespace

Vector<DeltaFilter> narrow_inputs(const Program& program, const DeltaFilter& wanted) {
  Vector<DeltaFilter> filters(program.input_count());
  if (wanted.is_empty()) return filters;
  filters.back() = wanted;
  Set<InputId> read;
  for (InputId id = program.view(); !program.is_source(id); --id) {
    const Stage& stage = program.stage(id);
    const DeltaFilter rows = stage.kind->filter_for_queries(stage, filters[id]);
    Vector<Query*> queries = stage.queries;
    if (stage.padding != nullptr) queries.push_back(stage.padding);
    for (const Query* query : queries) {
      const Places places(query, rows);
      program.for_each_leaf(query, [&](const RangeTblEntry* leaf, InputId input) {
        const DeltaFilter here = places.filter_at(program, leaf, input);
        filters[input] = read.insert(input).second ? here : common_to(filters[input], here);
      });
    }
  }
  return filters;
}

}  // namespace livemv
