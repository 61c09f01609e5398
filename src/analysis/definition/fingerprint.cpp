// A function with a parsed body names what it calls. One whose body is a string does not, so every
// word in it is taken for the name of a function or an enum, in any schema, and every run of
// symbols for operators. That finds too much, which only costs a needless rebuild.
#include "analysis/definition/fingerprint.hpp"

#include "analysis/aggregate/declared.hpp"
#include "analysis/definition/libraries.hpp"
#include "analysis/definition/tree_hash.hpp"
#include "pg/catalogs.hpp"

namespace livemv {
namespace {

bool is_word_character(char c) {
  return isalnum(c) != 0 || c == '_' || c == '$' || IS_HIGHBIT_SET(c);
}
bool is_symbol(char c) { return c != '\0' && strchr("+-*/<>=~!@#%^&|`?", c) != nullptr; }

char* as_name(std::string_view text) {
  return pnstrdup(text.data(),
                  pg_mbcliplen(text.data(), static_cast<int>(text.size()), NAMEDATALEN - 1));
}

char* as_unquoted_name(std::string_view text) {
  char* name = as_name(text);
  for (char* c = name; *c != '\0'; ++c) *c = static_cast<char>(pg_ascii_tolower(*c));
  return name;
}

class Closure {
 public:
  explicit Closure(const Effects& effects) { include(effects); }

  void complete() {
    while (!pending_.empty()) {
      CHECK_FOR_INTERRUPTS();
      const Oid function = pending_.back();
      pending_.pop_back();
      follow(function);
    }
  }

  Set<Oid> functions;
  Set<Oid> types;
  TextSearchUse text_search;
  uint64 declarations = 0;  // a hash

 private:
  void include(Oid function) {
    if (!is_built_in(function) && functions.insert(function).second) pending_.push_back(function);
  }

  void include(const Effects& effects) {
    for (const Oid function : effects.functions) include(function);
    types.insert(effects.types.begin(), effects.types.end());
    text_search.add(effects.text_search);
  }

  void include_functions_named(const char* name) {
    CatCList* found = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
    for (int i = 0; i < found->n_members; ++i) {
      const auto* function = form_of<FormData_pg_proc>(&found->members[i]->tuple);
      if (!isAnyTempNamespace(function->pronamespace)) include(function->oid);
    }
    ReleaseSysCacheList(found);
  }

  void include_operators_named(const char* name) {
    CatCList* found = SearchSysCacheList1(OPERNAMENSP, CStringGetDatum(name));
    for (int i = 0; i < found->n_members; ++i) {
      const auto* op = form_of<FormData_pg_operator>(&found->members[i]->tuple);
      // An extension's overloads of = and the like are written in C, and are not replaced.
      HeapTuple function = is_built_in(op->oprcode) ? nullptr : cached_row(PROCOID, op->oprcode);
      if (function != nullptr && has_source(form_of<FormData_pg_proc>(function)) &&
          !isAnyTempNamespace(op->oprnamespace)) {
        include(op->oprcode);
      }
    }
    ReleaseSysCacheList(found);
  }

  void include_enums_named(const char* name) {
    for (const Oid type : types_named(name)) {
      if (get_typtype(type) == TYPTYPE_ENUM) types.insert(type);
    }
  }

  void include_word(const char* name) {
    if (!words_.insert(name).second) return;
    include_functions_named(name);
    include_enums_named(name);
    const std::string_view word = name;
    text_search.any |= word.ends_with("to_tsvector") || word.ends_with("to_tsquery") ||
                       word == "ts_headline" || word == "ts_lexize";
  }

  void follow_string(std::string_view body) {
    for (size_t at = 0; at < body.size();) {
      CHECK_FOR_INTERRUPTS();
      const auto run = [&](bool (*belongs)(char)) {
        const size_t start = at;
        while (at < body.size() && belongs(body[at])) ++at;
        return body.substr(start, at - start);
      };
      if (is_word_character(body[at])) {
        include_word(as_unquoted_name(run(is_word_character)));
      } else if (is_symbol(body[at])) {
        include_operators_named(as_name(run(is_symbol)));
      } else if (body[at++] == '"') {
        include_word(as_name(body.substr(at, body.find('"', at) - at)));
      }
    }
  }

  static bool has_source(const FormData_pg_proc* function) {
    return function->prolang != INTERNALlanguageId && function->prolang != ClanguageId;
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

  void follow(Oid oid) {
    HeapTuple row = cached_row(PROCOID, oid);
    if (row == nullptr) return;
    const auto* function = form_of<FormData_pg_proc>(row);
    for (const AttrNumber column : {Anum_pg_proc_prosqlbody, Anum_pg_proc_proargdefaults}) {
      char* stored = text_column(PROCOID, row, column);
      if (stored != nullptr) include(find_effects_in_body(as_node(stringToNode(stored))));
    }
    if (has_source(function)) follow_string(text_column(PROCOID, row, Anum_pg_proc_prosrc));
    if (HeapTuple aggregate = cached_row(AGGFNOID, oid)) {
      include(form_of<FormData_pg_aggregate>(aggregate)->aggtransfn);
      include(form_of<FormData_pg_aggregate>(aggregate)->aggfinalfn);
      follow_declaration(oid);
    }
  }

  Vector<Oid> pending_;
  Set<std::string_view> words_;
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

uint64 hash_user_objects(const Effects& effects, Definition& definition) {
  Closure closure(effects);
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
