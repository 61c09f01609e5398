#include "maintain/stages/references.hpp"

#include "analysis/form/join_tree.hpp"
#include "analysis/proof/join_keys.hpp"
#include "catalog/live_view.hpp"
#include "maintain/compile/join_chain.hpp"

namespace livemv {
namespace {

// A copy in which each optional stage of one table is that table.
Query* with_optional_tables(const Program& program, const Query* query) {
  Query* result = copy(query);
  const auto rows_at = [&](int rtindex) -> const Query* {
    if (!program.is_optional(rte_at(query, rtindex))) return nullptr;
    const Query* rows = program.stage(*program.input_of(rte_at(query, rtindex))).queries.front();
    return list_length(rows->rtable) == 1 && rte_at(rows, 1)->rtekind == RTE_RELATION ? rows
                                                                                      : nullptr;
  };
  for_each_var(result->jointree, [&](Var* var) {
    const Query* rows = rows_at(var->varno);
    if (rows == nullptr) return;
    const Var* column = as<Var>(nth<TargetEntry>(rows->targetList, var->varattno - 1)->expr);
    var->varattno = column != nullptr ? column->varattno : AttrNumber{InvalidAttrNumber};
  });
  for (int rtindex = 1; rtindex <= list_length(query->rtable); ++rtindex) {
    if (const Query* rows = rows_at(rtindex)) *rte_at(result, rtindex) = *rte_at(rows, 1);
  }
  return result;
}

// The conditions that a changed row of this leaf must meet.
List* conditions_for(const Query* query, int leaf) {
  List* conditions = required_conditions_of(query->jointree);
  const JoinChain chain(const_cast<Query*>(query));
  for (const JoinChain::Item& item : chain.items) {
    if (bms_is_member(leaf, tables_in(item.tree))) conditions = list_concat(conditions, item.on);
  }
  return conditions;
}

void add_references(const Program& program, const Query* stated, Vector<Reference>& references) {
  const Query* query = with_optional_tables(program, stated);
  Scope scope{query->rtable, {}, {}};
  for (int child = 1; child <= list_length(query->rtable); ++child) {
    const RangeTblEntry* entry = rte_at(query, child);
    if (entry->rtekind != RTE_RELATION) continue;
    for (const ForeignKey& key : foreign_keys(entry->relid, entry->inh)) {
      // A maintained table is also read with pending changes, which no key has checked.
      if (find_live_view(entry->relid) != nullptr || find_live_view(key.referenced) != nullptr)
        continue;
      if (std::any_of(key.columns.begin(), key.columns.end(),
                      [&](AttrNumber attno) { return has_index_on(entry->relid, attno); })) {
        continue;
      }
      for (int parent = 1; parent <= list_length(query->rtable); ++parent) {
        if (joins_by(scope, key, child, parent, conditions_for(query, parent))) {
          references.push_back(
              {stated, parent, *program.input_of(rte_at(query, parent)), *program.input_of(entry)});
        }
      }
    }
  }
}

}  // namespace

Vector<Reference> find_references(const Program& program) {
  Vector<Reference> references;
  for (const Stage& stage : program.stages) {
    for (const Query* query : stage.kind->traits.joins) add_references(program, query, references);
  }
  return references;
}

}  // namespace livemv
