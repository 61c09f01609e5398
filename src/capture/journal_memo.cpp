#include "capture/journal_memo.hpp"

#include "catalog/settings.hpp"
#include "pg/shared_struct.hpp"
#include "pg/watch.hpp"

namespace livemv {
namespace {

// A prime, since the journals of views that were made alike are evenly spaced.
constexpr size_t slot_count = 4093;

struct WriteCounts {
  WriteCounts() {
    for (pg_atomic_uint64& count : counts) pg_atomic_init_u64(&count, 0);
  }

  std::array<pg_atomic_uint64, slot_count> counts;
};

struct Memo {
  Oid journal;
  Stamp stamp;
  uint64 writes;
  TransactionId next_xid;  // just after the look
  Entry refreshed;
};

std::array<Memo, slot_count> memos{};
// What this transaction wrote looks committed to it, and may yet be rolled back.
std::array<TransactionId, slot_count> written_by{};

size_t slot_of(Oid journal) { return (uint64{MyDatabaseId} * 1009 + journal) % slot_count; }

pg_atomic_uint64* write_count(Oid journal) {
  WriteCounts* shared = SharedStruct<WriteCounts>::get();
  return shared != nullptr ? &shared->counts[slot_of(journal)] : nullptr;
}

const Memo* current_memo(Oid journal) {
  const Memo& memo = memos[slot_of(journal)];
  const bool is_current = OidIsValid(journal) && memo.journal == journal &&
                          pg_atomic_read_u64(write_count(journal)) == memo.writes &&
                          !changed_since(memo.stamp, journal);
  return is_current ? &memo : nullptr;
}

// It sees all that had ended by the look, if it sees every older transaction or any newer one.
bool is_after_look(Snapshot snapshot, const Memo& memo) {
  return snapshot->snapshot_type == SNAPSHOT_MVCC &&
         (TransactionIdFollowsOrEquals(snapshot->xmin, memo.next_xid) ||
          TransactionIdFollows(snapshot->xmax, memo.next_xid));
}

}  // namespace

void install_journal_memo() { SharedStruct<WriteCounts>::request("livemv journal writes"); }

void note_journal_written(Oid journal) {
  written_by[slot_of(journal)] = GetTopTransactionIdIfAny();
  if (pg_atomic_uint64* count = write_count(journal)) pg_atomic_fetch_add_u64(count, 1);
}

void remember_journal(Oid journal, FunctionRef<std::optional<Entry>()> look) {
  const TransactionId own = GetTopTransactionIdIfAny();
  if (write_count(journal) == nullptr || current_memo(journal) != nullptr || IsParallelWorker() ||
      RecoveryInProgress() || (TransactionIdIsValid(own) && written_by[slot_of(journal)] == own)) {
    return;
  }
  const Stamp stamp = current_stamp();
  const uint64 writes = pg_atomic_read_u64(write_count(journal));
  const std::optional<Entry> refreshed = look();
  // Text would not outlive the scan.
  if (!refreshed || refreshed->drift != nullptr || refreshed->versions != nullptr) return;
  memos[slot_of(journal)] = {journal, stamp, writes, ReadNextTransactionId(), *refreshed};
}

std::optional<Entry> recall_journal(Oid journal, Snapshot snapshot) {
  AcceptInvalidationMessages();  // the snapshot may see that the journal was dropped
  const Memo* memo = current_memo(journal);
  if (memo == nullptr || !settings::shortcuts() || !is_after_look(snapshot, *memo))
    return std::nullopt;
  return memo->refreshed;
}

}  // namespace livemv
