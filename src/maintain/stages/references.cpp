#include "maintain/stages/references.hpp"

#include "analysis/form/join_tree.hpp"
#include "analysis/proof/join_keys.hpp"
#include "catalog/live_view.hpp"

namespace livemv {
namespace {

void add_references(const Program& program, const Query* query, Vector<Reference>& references) {
  Scope scope{query->rtable, {}, {}};
  const List* conditions = required_conditions_of(query->jointree);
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
        if (joins_by(scope, key, child, parent, conditions)) {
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
