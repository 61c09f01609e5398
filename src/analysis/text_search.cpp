#include "analysis/text_search.hpp"

#include "analysis/tree_hash.hpp"
#include "pg/catalogs.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

uint64 hash_dictionary(Oid dictionary) {
  HeapTuple row = cached_row(TSDICTOID, dictionary);
  if (row == nullptr) return 0;
  TreeHash hash;
  hash.add(form_of<FormData_pg_ts_dict>(row)->dicttemplate);
  hash.add_text(text_column(TSDICTOID, row, Anum_pg_ts_dict_dictinitoption));
  return hash.value();
}

// Of one configuration, or with no key of all.
uint64 hash_mappings(std::initializer_list<CatalogKey> keys) {
  uint64 sum = 0;
  scan_rows<FormData_pg_ts_config_map>(TSConfigMapRelationId, TSConfigMapIndexId, keys,
                                       [&](const FormData_pg_ts_config_map& mapping) {
                                         TreeHash hash;
                                         hash.add(mapping.mapcfg);
                                         hash.add(mapping.maptokentype);
                                         hash.add(mapping.mapseqno);
                                         hash.add(hash_dictionary(mapping.mapdict));
                                         sum += hash.value();
                                       });
  return sum;
}

}  // namespace

void TextSearchUse::add_call(const FormData_pg_proc* function, const List* arguments) {
  if (function->pronargs == 0 || arguments == NIL) return;
  const Oid type = function->proargtypes.values[0];
  if (type != REGCONFIGOID && type != REGDICTIONARYOID) return;
  const Const* chosen = as<Const>(nth<Node>(arguments, 0));
  if (chosen == nullptr) {
    any = true;
  } else if (!chosen->constisnull) {
    (type == REGCONFIGOID ? configurations : dictionaries)
        .insert(DatumGetObjectId(chosen->constvalue));
  }
}

void TextSearchUse::add(const TextSearchUse& other) {
  configurations.insert(other.configurations.begin(), other.configurations.end());
  dictionaries.insert(other.dictionaries.begin(), other.dictionaries.end());
  any |= other.any;
}

uint64 TextSearchUse::hash() const {
  uint64 sum = 0;
  if (any) {
    sum += hash_mappings({});
    scan_rows<FormData_pg_ts_dict>(
        TSDictionaryRelationId, TSDictionaryOidIndexId, {},
        [&](const FormData_pg_ts_dict& dictionary) { sum += hash_dictionary(dictionary.oid); });
  }
  for (const Oid configuration : configurations) {
    sum += hash_mappings({{Anum_pg_ts_config_map_mapcfg, configuration}});
  }
  for (const Oid dictionary : dictionaries) sum += hash_dictionary(dictionary);
  return sum;
}

}  // namespace livemv
