// Keys share buckets, so memory does not grow with how many there have ever been. A bucket
// remembers the key that changed last, so a false alarm takes changes to two others.
#include "pg/watch.hpp"

#include "pg/nodes.hpp"

namespace livemv {
namespace {

struct Bucket {
  Oid last_key;
  Stamp last_key_changed;
  Stamp others_changed;
};

// The stamp is zero until the callbacks are registered.
Stamp now = 0;
Stamp everything_changed = 0;
std::array<Bucket, 4096> buckets{};
std::array<void (*)(Oid), 3> listeners{};
size_t listener_count = 0;

Bucket& bucket_of(Oid key) { return buckets[key % buckets.size()]; }

// The subtransactions whose keys were given out, in the transaction's memory.
List* keyed_subtransactions = NIL;
uint32 transaction_count = 0;
Stamp last_transaction_ended = 0;

Oid key_of_subtransaction(SubTransactionId id) {
  return hash_combine(murmurhash32(transaction_count), murmurhash32(id)) | 1U << 31;
}

void stamp_key(Oid key) {
  ++now;
  if (key == every_key) {
    everything_changed = now;
  } else {
    Bucket& bucket = bucket_of(key);
    bucket = {key, now, bucket.last_key == key ? bucket.others_changed : bucket.last_key_changed};
  }
}

void note_change(Oid key) {
  stamp_key(key);
  for (const auto listener : std::span(listeners).first(listener_count)) listener(key);
}

void start_listening() {
  const auto on_cache = [](Datum key, int, uint32) { note_change(DatumGetObjectId(key)); };
  CacheRegisterRelcacheCallback([](Datum, Oid relid) { note_change(relid); }, 0);
  for (const int cache : {AUTHOID, AUTHMEMROLEMEM, NAMESPACEOID, TSCONFIGMAP, TSDICTOID}) {
    CacheRegisterSyscacheCallback(cache, on_cache, ObjectIdGetDatum(every_key));
  }
  for (const int cache : {PROCOID, ENUMOID, CASTSOURCETARGET}) {
    CacheRegisterSyscacheCallback(cache, on_cache, ObjectIdGetDatum(any_code));
  }
  // The hash value is zero when all types are invalidated.
  CacheRegisterSyscacheCallback(
      TYPEOID, [](Datum, int, uint32 hash) { note_change(hash); }, 0);
  now = 1;
}

}  // namespace

Oid key_of_type(Oid type) { return GetSysCacheHashValue1(TYPEOID, ObjectIdGetDatum(type)); }

std::optional<Oid> key_of_rollback() {
  if (now == last_transaction_ended || !TransactionIdIsValid(GetTopTransactionIdIfAny())) {
    return std::nullopt;
  }
  const SubTransactionId id = GetCurrentSubTransactionId();
  if (keyed_subtransactions == NIL || llast_oid(keyed_subtransactions) != id) {
    const InContext in_transaction(TopTransactionContext);
    keyed_subtransactions = lappend_oid(keyed_subtransactions, id);
  }
  return key_of_subtransaction(id);
}

// Subtransactions are numbered as they start, so this one and those inside it end the list.
void roll_back_keys(SubTransactionId id) {
  while (keyed_subtransactions != NIL && llast_oid(keyed_subtransactions) >= id) {
    stamp_key(key_of_subtransaction(llast_oid(keyed_subtransactions)));
    keyed_subtransactions = list_delete_last(keyed_subtransactions);
  }
}

void end_transaction_keys(XactEvent event) {
  if (event != XACT_EVENT_COMMIT) roll_back_keys(TopSubTransactionId);
  keyed_subtransactions = NIL;
  ++transaction_count;
  last_transaction_ended = now;
}

Stamp current_stamp() {
  if (now == 0) start_listening();
  return now;
}

bool changed_since(Stamp stamp, Oid key) {
  const Bucket& bucket = bucket_of(key);
  return everything_changed > stamp ||
         (bucket.last_key == key ? bucket.last_key_changed : bucket.others_changed) > stamp;
}

bool unchanged_since(Stamp stamp, const List* keys) {
  if (stamp == now) return true;
  for (const Oid key : each<Oid>(keys)) {
    if (changed_since(stamp, key)) return false;
  }
  return true;
}

void listen_for_changes(void (*listener)(Oid key)) {
  if (listener_count == listeners.size()) elog(ERROR, "too many listeners for invalidations");
  current_stamp();
  listeners[listener_count++] = listener;
}

void Watch::add(Oid relid) {
  keys_.insert(relid);
  checked_at_ = 0;
}

bool Watch::intact() {
  if (checked_at_ == now) return true;
  if (std::ranges::any_of(keys_, [&](Oid key) { return changed_since(started_at_, key); })) {
    return false;
  }
  checked_at_ = now;
  return true;
}

}  // namespace livemv
