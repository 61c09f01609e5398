#include "maintain/references.hpp"

#include "catalog/live_view.hpp"
#include "maintain/compile/from_clause.hpp"
#include "maintain/plans.hpp"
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
          references.push_back({query, parent, *program.input_of(entry), key});
        }
      }
    }
  }
}

// SELECT FROM child WHERE key IS NOT NULL AND NOT EXISTS (SELECT FROM parent WHERE ...)
Query* orphans_query(const Program& program, const Reference& reference) {
  const ForeignKey& key = reference.key;
  const Source& child = program.source(reference.child);
  Query* orphans = make_select();
  add_from(orphans, relation_entry(child.relid, child.inherit));
  Query* parents = make_select();
  add_from(parents, copy(rte_at(reference.query, reference.parent_leaf)));
  for (size_t i = 0; i < key.columns.size(); ++i) {
    Var* referring = column_of(orphans, 1, key.columns[i]);
    add_condition(orphans, make_notclause(is_null_test(copy(referring))));
    referring->varlevelsup = 1;
    Var* referenced = column_of(parents, 1, key.referenced_columns[i]);
    add_condition(parents, make_opclause(key.operators[i], BOOLOID, false, as_expr(referenced),
                                         as_expr(referring), InvalidOid, referenced->varcollid));
  }
  SubLink* exists = makeNode(SubLink);
  exists->subLinkType = EXISTS_SUBLINK;
  exists->subselect = as_node(parents);
  add_condition(orphans, make_notclause(as_expr(exists)));
  return orphans;
}

}  // namespace

Vector<Reference> find_references(const Program& program) {
  Vector<Reference> references;
  for (const Stage& stage : program.stages) {
    if (const auto* linear = std::get_if<Linear>(&stage.how)) {
      for (const Query* branch : linear->branches) add_references(program, branch, references);
    } else if (const auto* keyed = std::get_if<Keyed>(&stage.how)) {
      for (const Probe& probe : keyed->probes) add_references(program, probe.query, references);
    }
  }
  return references;
}

int32 stamp_of(const Vector<Reference>& references) {
  uint32 stamp = 0;
  for (const Reference& reference : references) {
    stamp = hash_combine(stamp, murmurhash32(reference.key.constraint)) | 1;
  }
  return static_cast<int32>(stamp);
}

bool references_hold(const Program& program, const Vector<Reference>& references) {
  bool hold = true;
  Set<std::pair<Oid, InputId>> checked;
  for (const Reference& reference : references) {
    if (!hold || !checked.emplace(reference.key.constraint, reference.child).second) continue;
    run_plan(plan_query(orphans_query(program, reference)), nullptr, nullptr,
             [&](Row /*orphan*/) { return hold = false; });
  }
  return hold;
}

}  // namespace livemv
