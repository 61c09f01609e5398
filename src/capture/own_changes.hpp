// What the running transaction has done to live views and their sources, and has not yet folded,
// logged or marked. All of it follows savepoints.
#pragma once

#include "capture/record.hpp"
#include "catalog/live_view.hpp"
#include "catalog/pace.hpp"

namespace livemv {

struct CapturedTable;

// The transaction's debt to one view, which it settles as it commits.
struct Debt {
  bool has_news() const { return has_changes || must_recompute != nullptr; }

  bool has_changes = false;  // the ChangeBuffer has records for it
  uint64 from = 0;           // none of them is before this position
  uint64 settled_to = 0;     // it must not be given any record before this position again
  uint64 layout = 0;         // the view's change_layout when they were captured
  const char* must_recompute = nullptr;  // why records are not enough
  // A member of a union, or a partition, came or went. Its rows are folded however many they are,
  // since recomputing would read the other members.
  bool moves_members = false;
  // The sum of the fingerprint's terms for the tables whose rows have come or gone with them. The
  // view must be recomputed unless the catalogs come to show just that (ddl/partitions.cpp).
  uint64 moved_tables = 0;
  bool new_generation = false;
  bool unchecked = false;           // some change may have broken a foreign key
  const char* collision = nullptr;  // a column whose keys collided, to be announced
  bool passes_difference = false;   // its rows are being replaced, and its readers will get a delta

  // The last refresh of the view in this transaction.
  std::optional<CommandId> refreshed_by;
  bool refreshed_ahead = false;  // it saw commits that the transaction's snapshot does not
};

// A row of `table` came, went, or both.
void capture_change(Relation table, TupleTableSlot* old_row, TupleTableSlot* new_row);

// How many writes of rows this transaction has captured so far.
uint64 captured_writes();

// A row came or went with a union's member or a partition. The table is from subscribe_to_pool() or
// subscribe_to_table().
void capture_member_row(CapturedTable& captured, Row row, int weight);

// The view has a change that is in its journal, and needs no record.
void owe_fold(const LiveView& view);

bool has_readers(Relation table);

// Every view that reads the table is outdate()d, or only starts a new generation if the table is a
// view that passes_difference.
void outdate_readers(Relation table, const char* reason);

Debt debt_to(const LiveView& view);
void amend_debt(Oid view, FunctionRef<void(Debt&)> amend);
// The view gets a Debt, if it is in the crowd.
void take_from_crowd(Oid view);
// The view's stored rows, log or marker now account for every change so far.
void settle_changes(Oid view);
// Every view that has or had a Debt, by OID. The crowd's are not among them.
Vector<Oid> creditors();
size_t creditor_count();

// An upper bound on the records for one view, or for all of them. It reads none.
PendingTotals own_totals(std::optional<Oid> view);

// The tables that have records, and the records of one from a position on.
void for_each_recorded_table(FunctionRef<void(const CapturedTable&)> visit);
void scan_records(const CapturedTable& captured, uint64 from,
                  FunctionRef<void(const Record&)> visit);

// From now until the transaction ends, the handler hears at once of each debt that is amended. It
// must amend none itself.
using LateDebtHandler = void (*)(Oid view);
void report_late_debts(LateDebtHandler handler);

// Visits the records that the view is owed for one source, in its change_columns.
void scan_own_changes(Oid view, int source, RowSink sink);
struct OwnChanges {
  uint64 bytes = 0;
  bool may_cancel = false;  // a row that came may be among those that went
};
// Adds their number to `counts`, by source.
OwnChanges count_own_changes(Oid view, std::span<uint64> counts);

// Whether a snapshot of this transaction sees every write that has been captured.
bool sees_own_changes(Snapshot snapshot);

void follow_savepoint(SubXactEvent event, SubTransactionId id);
void forget_own_changes();

}  // namespace livemv
