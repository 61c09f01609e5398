// The hash covers every function and type that a definition reaches. A body that is text may seem
// to name more than it does, which only costs a needless rebuild.
#include "analysis/definition/fingerprint.hpp"

#include "analysis/aggregate/declared.hpp"
#include "analysis/definition/function_body.hpp"
#include "analysis/definition/libraries.hpp"
#include "analysis/definition/tree_hash.hpp"
#include "pg/catalogs.hpp"

namespace livemv {
namespace {

class Closure {
 public:
  Closure(const Effects& effects, NameScope scope)
      : types(effects.types), text_search(effects.text_search), scope_(scope) {
    for (const Oid function : effects.stated_functions) include(function);
    functions = effects.functions;
  }

  void complete() {
    while (!pending_.empty()) {
      CHECK_FOR_INTERRUPTS();
      const auto [function, outer] = pending_.back();
      pending_.pop_back();
      follow(function, outer);
    }
  }

  Set<Oid> functions;
  Set<Oid> types;
  TextSearchUse text_search;
  uint64 declarations = 0;  // a hash

 private:
  void include(Oid function) {
    if (is_built_in(function) || !seen_.emplace(function, scope_).second) return;
    functions.insert(function);
    pending_.emplace_back(function, scope_);
  }

  void include(const Effects& effects) {
    for (const Oid function : effects.functions) include(function);
    types.insert(effects.types.begin(), effects.types.end());
    text_search.add(effects.text_search);
  }

  // The state that a view keeps for an aggregate follows from its declaration.
  void follow_declaration(Oid aggregate) {
    const auto declaration = find_declaration(aggregate);
    if (!declaration) return;
    for (const Oid function : declaration->functions()) include(function);
    TreeHash hash;
    for (const Oid function : {aggregate, declaration->lift, declaration->merge,
                               declaration->negate, declaration->decode, declaration->decompose})
      hash.add_function(function);
    for (const Oid part : declaration->parts) hash.add_function(part);
    hash.add(declaration->selects ? 1 : 0);
    declarations += hash.value();
  }

  void follow(Oid oid, NameScope outer) {
    HeapTuple row = cached_row(PROCOID, oid);
    if (row == nullptr) return;
    scope_ = name_scope_in(row, outer);
    for (const AttrNumber column : {Anum_pg_proc_prosqlbody, Anum_pg_proc_proargdefaults}) {
      char* stored = text_column(PROCOID, row, column);
      if (stored != nullptr) include(find_effects_in_body(as_node(stringToNode(stored))));
    }
    include(find_names_in_text(row, scope_));
    if (HeapTuple aggregate = cached_row(AGGFNOID, oid)) {
      include(form_of<FormData_pg_aggregate>(aggregate)->aggtransfn);
      include(form_of<FormData_pg_aggregate>(aggregate)->aggfinalfn);
      follow_declaration(oid);
    }
  }

  NameScope scope_;  // inside the function that is being followed
  Set<std::pair<Oid, NameScope>> seen_;
  Vector<std::pair<Oid, NameScope>> pending_;
};

// Where an order would follow OIDs that an upgrade changes, hashes are added up instead.
uint64 hash_labels(Oid type) {
  uint64 sum = 0;
  for (HeapTuple row :
       rows_with(EnumRelationId, EnumTypIdLabelIndexId, Anum_pg_enum_enumtypid, type)) {
    TreeHash hash;
    hash.add(form_of<FormData_pg_enum>(row)->oid);
    hash.add_text(NameStr(form_of<FormData_pg_enum>(row)->enumlabel));
    sum += hash.value();
  }
  return sum;
}

uint64 hash_checks(Oid domain) {
  uint64 sum = 0;
  for (HeapTuple row : rows_with(ConstraintRelationId, ConstraintTypidIndexId,
                                 Anum_pg_constraint_contypid, domain)) {
    char* check = text_column(CONSTROID, row, Anum_pg_constraint_conbin);
    if (check == nullptr) continue;
    TreeHash hash;
    hash.add_tree(stringToNode(check));
    sum += hash.value();
  }
  return sum;
}

uint64 hash_type(const FormData_pg_type* type) {
  TreeHash hash;
  hash.add(type->oid);
  if (type->typtype == TYPTYPE_ENUM) hash.add(hash_labels(type->oid));
  if (type->typtype == TYPTYPE_DOMAIN)
    hash.add(hash_checks(type->oid) + (type->typnotnull ? 1 : 0));
  if (type->typtype != TYPTYPE_COMPOSITE) return hash.value();
  for (const auto* column : columns_of_relation(type->typrelid)) {
    if (column->attisdropped) continue;
    hash.add_text(NameStr(column->attname));
    hash.add(column->attnum);
    hash.add(column->atttypid);
    hash.add(column->atttypmod);
  }
  return hash.value();
}

uint64 hash_libraries(const Effects& effects) {
  uint64 sum = 0;
  for (const Oid collation : effects.collations) sum += hash_collation_library(collation);
  for (const std::string_view zone : effects.zones) sum += hash_zone_rules(zone.data());
  if ((effects.settings & setting::zone_abbreviations) != 0) sum += hash_zone_database();
  return sum;
}

}  // namespace

uint64 hash_user_objects(const Effects& effects, NameScope scope, Definition& definition) {
  Closure closure(effects, scope);
  closure.complete();
  uint64 sum = closure.declarations + closure.text_search.hash() + hash_libraries(effects);
  // Rows are of no use if they were computed with nobody watching for 'now'.
  if (effects.parses_times) ++sum;
  for (const Oid function : closure.functions) {
    TreeHash hash;
    hash.add_function(function);
    sum += hash.value();
    definition.functions.push_back(function);
  }
  for (const Oid oid : closure.types) {
    HeapTuple row = cached_row(TYPEOID, oid);
    if (row == nullptr) continue;
    const auto* type = form_of<FormData_pg_type>(row);
    sum += hash_type(type);
    definition.types.push_back(oid);
    if (OidIsValid(type->typrelid)) definition.relations.push_back(type->typrelid);
  }
  return sum;
}

}  // namespace livemv
