#include "analysis/definition/libraries.hpp"

#include "analysis/definition/tree_hash.hpp"

namespace livemv {

uint64 hash_collation_library(Oid collation) {
  const bool is_default = collation == DEFAULT_COLLATION_OID;
  if (!is_default && !SearchSysCacheExists1(COLLOID, ObjectIdGetDatum(collation))) return 0;
  LOCAL_FCINFO(call, 1);
  InitFunctionCallInfoData(*call, nullptr, 1, InvalidOid, nullptr, nullptr);
  call->args[0] = {ObjectIdGetDatum(is_default ? MyDatabaseId : collation), false};
  const Datum version =
      is_default ? pg_database_collation_actual_version(call) : pg_collation_actual_version(call);
  if (call->isnull) return 0;
  TreeHash hash;
  hash.add_text(TextDatumGetCString(version));
  return hash.value();
}

uint64 hash_zone_rules(const char* zone) {
  // No zone changes before 1800. By 2100 each has long been following its last rule.
  constexpr pg_time_t first = -170 * pg_time_t{SECS_PER_YEAR};
  constexpr pg_time_t last = 130 * pg_time_t{SECS_PER_YEAR};
  const pg_tz* rules = zone != nullptr ? pg_tzset(zone) : nullptr;
  if (rules == nullptr) return 0;
  TreeHash hash;
  long before = 0;  // NOLINT(*-runtime-int): the server's type
  long after = 0;   // NOLINT(*-runtime-int)
  int daylight = 0;
  for (pg_time_t time = first, next = 0;
       pg_next_dst_boundary(&time, &before, &daylight, &next, &after, &daylight, rules) > 0 &&
       next < last;
       time = next) {
    if (before == after) continue;
    hash.add(next);
    hash.add(after);
  }
  return hash.value();
}

// The system's database names its release in the first line of one file. The server's own copy
// changes only with the server.
uint64 hash_zone_database() {
  static const uint64 release = [] {
    constexpr std::string_view option = "--with-system-tzdata=";
    if (const char* found = strstr(CONFIGURE_ARGS, option.data())) {
      const char* directory = found + option.size();
      const int length = static_cast<int>(strcspn(directory, "' "));
      const uint64 hash = hash_file(psprintf("%.*s/tzdata.zi", length, directory), 16);
      if (hash != 0) return hash;
    }
    TreeHash hash;
    hash.add_text(GetConfigOption("server_version_num", false, false));
    return hash.value();
  }();
  return release;
}

uint64 hash_file(const char* path, size_t most_bytes) {
  FILE* file = AllocateFile(path, PG_BINARY_R);
  if (file == nullptr) return 0;
  uint64 hash = 1;
  std::array<unsigned char, BLCKSZ> block{};
  while (const size_t size = fread(block.data(), 1, std::min(block.size(), most_bytes), file)) {
    CHECK_FOR_INTERRUPTS();
    hash = hash_bytes_extended(block.data(), static_cast<int>(size), hash);
    most_bytes -= size;
  }
  FreeFile(file);
  return hash;
}

}  // namespace livemv
