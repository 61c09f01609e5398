// Hashes of what the operating system's libraries and data do, which no catalog records. Servers
// that have the same ones get the same hashes.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// By the version that its library reports. Zero for one that has none, such as "C".
uint64 hash_collation_library(Oid collation);

// By the offsets that this connection uses for it. Zero for a fixed offset, and an unknown name.
uint64 hash_zone_rules(const char* zone);

// By its release, for a definition whose rows choose the zone.
uint64 hash_zone_database();

// By its contents. Zero if it cannot be read.
uint64 hash_file(const char* path, size_t most_bytes = SIZE_MAX);

}  // namespace livemv
