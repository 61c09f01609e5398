// Tells whether what a cache entry was built from has been invalidated since. Take a stamp, read
// the catalogs, and later ask about whatever was read: nothing is registered beforehand.
//
// A key is a relation's OID, or one of those below. An answer can err on the side of "changed".
#pragma once

#include "pg/memory.hpp"

namespace livemv {

using Stamp = uint64;

// A change to a role, a schema or text search is a change to every key.
inline constexpr Oid every_key = InvalidOid;
// This key changes with any function, cast or enum label.
inline constexpr Oid any_code = ProcedureRelationId;
// A type's key may equal a relation's OID, which only costs a false alarm.
Oid key_of_type(Oid type);

// For a plan that is being made. It changes if the current subtransaction is rolled back, or its
// transaction is prepared. A rollback invalidates only what was changed, and a plan may depend on
// the absence of a relation that it does not name. There is no key while the transaction cannot
// have changed the catalogs.
std::optional<Oid> key_of_rollback();
// For the hooks. Neither allocates.
void roll_back_keys(SubTransactionId id);
void end_transaction_keys(XactEvent event);

// The stamp grows with every invalidation.
Stamp current_stamp();

bool changed_since(Stamp stamp, Oid key);
bool unchanged_since(Stamp stamp, const List* keys);

// Registers a listener, for a cache that drops its entries at once. The listener may not read the
// catalogs.
void listen_for_changes(void (*listener)(Oid key));

// Watches any_code and some relations, from the moment of its construction. Asking costs one
// comparison for as long as nothing at all is invalidated.
class Watch {
 public:
  void add(Oid relid);
  bool intact();

 private:
  Stamp started_at_ = current_stamp();
  Stamp checked_at_ = 0;
  Set<Oid> keys_{any_code};
};

}  // namespace livemv
