#include "analysis/definition/text_search.hpp"

#include "analysis/definition/libraries.hpp"
#include "analysis/definition/tree_hash.hpp"
#include "pg/catalogs.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

// The options that name a file, and the ending of its name.
constexpr std::array<std::pair<const char*, const char*>, 6> file_options{{{"stopwords", "stop"},
                                                                           {"dictfile", "dict"},
                                                                           {"dictfile", "ths"},
                                                                           {"afffile", "affix"},
                                                                           {"synonyms", "syn"},
                                                                           {"rules", "rules"}}};

uint64 hash_files(const char* options) {
  TreeHash hash;
  for (DefElem* option : each<DefElem>(deserialize_deflist(CStringGetTextDatum(options)))) {
    for (const auto& [name, ending] : file_options) {
      if (strcmp(option->defname, name) != 0) continue;
      const char* file = defGetString(option);
      // The server opens no file of any other name.
      if (file[strspn(file, "abcdefghijklmnopqrstuvwxyz0123456789_")] != '\0') continue;
      hash.add(hash_file(get_tsearch_config_filename(file, ending)));
    }
  }
  return hash.value();
}

// A connection reads a dictionary's files once, and again when the dictionary is altered.
uint64 hash_files_once(HeapTuple row, const char* options) {
  static Map<std::pair<Oid, TransactionId>, uint64>* known = nullptr;
  if (known == nullptr) {
    const InContext scope(CacheMemoryContext);
    known = create<std::remove_pointer_t<decltype(known)>>();
  }
  const std::pair key{form_of<FormData_pg_ts_dict>(row)->oid,
                      HeapTupleHeaderGetRawXmin(row->t_data)};
  if (!known->contains(key)) known->emplace(key, hash_files(options));
  return known->at(key);
}

uint64 hash_dictionary(Oid dictionary) {
  HeapTuple row = cached_row(TSDICTOID, dictionary);
  if (row == nullptr) return 0;
  TreeHash hash;
  hash.add(form_of<FormData_pg_ts_dict>(row)->dicttemplate);
  const char* options = text_column(TSDICTOID, row, Anum_pg_ts_dict_dictinitoption);
  hash.add_text(options);
  if (options != nullptr) hash.add(hash_files_once(row, options));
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

void TextSearchUse::add_default_of_unaccent(const FormData_pg_proc* function) {
  if (function->pronargs != 1) return;
  dictionaries.insert(GetSysCacheOid2(TSDICTNAMENSP, Anum_pg_ts_dict_oid,
                                      CStringGetDatum("unaccent"),
                                      ObjectIdGetDatum(function->pronamespace)));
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
