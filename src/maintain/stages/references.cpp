#include "maintain/stages/references.hpp"

#include "analysis/proof/keys.hpp"
#include "catalog/live_view.hpp"
#include "maintain/compile/from_clause.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// Whether the query requires the comparison that the key makes of its column `i`.
bool compares(const Query* query, int parent, int child, const ForeignKey& key, size_t i) {
  bool found = false;
  for (const Node* condition : each<Node>(required_conditions_of(query->jointree))) {
    for_each_equated(condition, [&](const Var* column, const Node* other) {
      while (const auto* relabelled = as<RelabelType>(other)) other = as_node(relabelled->arg);
      const Var* referring = as<Var>(other);
      const auto* comparison = cast<OpExpr>(condition);
      found |= referring != nullptr && column->varno == parent && referring->varno == child &&
               column->varattno == key.referenced_columns[i] &&
               referring->varattno == key.columns[i] &&
               comparison->inputcollid == column->varcollid &&
               (comparison->opno == key.operators[i] ||
                comparison->opno == get_commutator(key.operators[i]));
    });
  }
  return found;
}

bool joins_by(const Query* query, int parent, int child, const ForeignKey& key) {
  const RangeTblEntry* entry = rte_at(query, parent);
  if (entry->rtekind != RTE_RELATION || entry->relid != key.referenced ||
      unique_keys(entry->relid, entry->inh).empty()) {
    return false;
  }
  for (size_t i = 0; i < key.columns.size(); ++i) {
    if (!compares(query, parent, child, key, i)) return false;
  }
  return true;
}

void add_references(const Program& program, const Query* query, Vector<Reference>& references) {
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
        if (joins_by(query, parent, child, key)) {
          references.push_back({query, parent, *program.input_of(entry)});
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
