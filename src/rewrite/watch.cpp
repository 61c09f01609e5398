#include "rewrite/watch.hpp"

#include "pg/nodes.hpp"

namespace livemv {
namespace {

struct Watched {
  Oid relid;
  Stamp since;
};

HTAB* watched = nullptr;  // an invalidation removes the entry, so dropped relations leave none
Stamp now = 0;
uint64 heard = 0;

void forget_all() {
  ++now;
  HASH_SEQ_STATUS scan;
  hash_seq_init(&scan, watched);
  while (void* entry = hash_seq_search(&scan)) hash_search(watched, entry, HASH_REMOVE, nullptr);
}

void on_relation(Datum /*argument*/, Oid relid) {
  ++heard;
  if (!OidIsValid(relid)) {
    forget_all();
  } else if (hash_search(watched, &relid, HASH_REMOVE, nullptr) != nullptr) {
    ++now;
  }
}

// Trust follows from superuser status and membership.
void on_role(Datum /*argument*/, int /*cache*/, uint32 /*hash*/) {
  ++heard;
  forget_all();
}

void start_listening() {
  if (watched != nullptr) return;
  HASHCTL layout{};
  layout.keysize = sizeof(Oid);
  layout.entrysize = sizeof(Watched);
  watched = hash_create("livemv watched relations", 64, &layout, HASH_ELEM | HASH_BLOBS);
  CacheRegisterRelcacheCallback(on_relation, 0);
  CacheRegisterSyscacheCallback(AUTHOID, on_role, 0);
  CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, on_role, 0);
}

}  // namespace

Stamp watch(const List* relations) {
  start_listening();
  for (const Oid relid : each<Oid>(relations)) {
    bool found = false;
    auto* entry = static_cast<Watched*>(hash_search(watched, &relid, HASH_ENTER, &found));
    if (!found) entry->since = now;
  }
  return now;
}

bool unchanged_since(Stamp stamp, const List* relations) {
  if (stamp == now) return true;
  for (const Oid relid : each<Oid>(relations)) {
    const auto* entry = static_cast<Watched*>(hash_search(watched, &relid, HASH_FIND, nullptr));
    if (entry == nullptr || entry->since > stamp) return false;
  }
  return true;
}

uint64 invalidations_heard() {
  start_listening();
  return heard;
}

}  // namespace livemv
