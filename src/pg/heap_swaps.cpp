// No hook hears of every swap: an extension may just update pg_class. But any such update
// invalidates the relation when its command ends. So each invalidation is noted with the command
// that has just ended, and the relation's row from before that command is later compared with the
// one after it. Other transactions' invalidations are noted too, and show no difference.
#include "pg/heap_swaps.hpp"

#include "pg/catalogs.hpp"
#include "pg/scoped.hpp"
#include "pg/watch.hpp"

namespace livemv {
namespace {

struct Invalidation {
  Oid relid;
  CommandId command;
  SubTransactionId taken_in = InvalidSubTransactionId;
};

struct Invalidations {
  Vector<Invalidation> all;
  size_t taken = 0;
  CommandId first_unknown = FirstCommandId;
};

Invalidations* invalidations = nullptr;  // of this transaction
Swaps current_swaps = Swaps::unknown;

void note_invalidation(Oid relid) {
  if (is_built_in(relid) || !IsTransactionState() ||
      !TransactionIdIsValid(GetTopTransactionIdIfAny())) {
    return;
  }
  if (invalidations == nullptr) {
    const InContext in_transaction(TopTransactionContext);
    auto* forget = create<MemoryContextCallback>();
    forget->func = [](void*) { invalidations = nullptr; };
    MemoryContextRegisterResetCallback(TopTransactionContext, forget);
    invalidations = create<Invalidations>();
  }
  const CommandId next = GetCurrentCommandId(false);
  if (current_swaps == Swaps::known) invalidations->first_unknown = next;
  if (next > invalidations->first_unknown) invalidations->all.push_back({relid, next - 1});
}

// Returns the relation's file as it was before this command, or invalid if the relation did not
// exist yet.
Oid file_before(Oid relid, CommandId command) {
  PushCopiedSnapshot(GetCatalogSnapshot(RelationRelationId));
  GetActiveSnapshot()->curcid = command;
  ScanKeyData key;
  ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
  Relation catalog = table_open(RelationRelationId, AccessShareLock);
  SysScanDesc scan =
      systable_beginscan(catalog, ClassOidIndexId, true, GetActiveSnapshot(), 1, &key);
  HeapTuple row = systable_getnext(scan);
  const Oid file = row != nullptr ? form_of<FormData_pg_class>(row)->relfilenode : InvalidOid;
  systable_endscan(scan);
  table_close(catalog, AccessShareLock);
  PopActiveSnapshot();
  return file;
}

bool has_own_row(Oid relid) {
  HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
  if (row == nullptr) return false;
  const char kind = form_of<FormData_pg_class>(row)->relkind;
  const bool own = (kind == RELKIND_RELATION || kind == RELKIND_MATVIEW) &&
                   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
  ReleaseSysCache(row);
  return own;
}

bool is_swap(const Invalidation& invalidation) {
  if (!has_own_row(invalidation.relid)) return false;
  const Oid before = file_before(invalidation.relid, invalidation.command);
  return OidIsValid(before) && before != file_before(invalidation.relid, invalidation.command + 1);
}

}  // namespace

void take_heap_swaps(FunctionRef<void(Oid relid)> visit) {
  while (invalidations != nullptr && invalidations->taken < invalidations->all.size()) {
    CHECK_FOR_INTERRUPTS();
    invalidations->all[invalidations->taken].taken_in = GetCurrentSubTransactionId();
    const Invalidation invalidation = invalidations->all[invalidations->taken++];
    if (is_swap(invalidation)) visit(invalidation.relid);
  }
}

void forget_heap_swaps(Oid relid) {
  if (invalidations == nullptr) return;
  auto& all = invalidations->all;
  all.erase(std::remove_if(all.nth(invalidations->taken), all.end(),
                           [&](const Invalidation& noted) { return noted.relid == relid; }),
            all.end());
}

void with_swaps(Swaps swaps, FunctionRef<void()> work) {
  swaps == current_swaps ? work() : with_value(current_swaps, swaps, work);
}

void watch_heap_swaps() { listen_for_changes(note_invalidation); }

void roll_back_heap_swaps(SubTransactionId id) {
  if (invalidations == nullptr) return;
  size_t& taken = invalidations->taken;
  while (taken > 0 && invalidations->all[taken - 1].taken_in >= id) --taken;
}

}  // namespace livemv
