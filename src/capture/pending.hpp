// The changes that a view's stored rows lack: those in the log, and the transaction's own.
#pragma once

#include "capture/journal.hpp"
#include "capture/log.hpp"
#include "capture/own_changes.hpp"

namespace livemv {

// Visits the log rows that are pending for a view. False if the log is locked.
[[nodiscard]] bool scan_log(const LiveView& view, const Journal& journal, Snapshot snapshot,
                            Log::Visitor visit);

// About how many changes are pending, from running totals. It reads none of them. It may be far too
// low on a standby and after a restart.
uint64 estimate_pending(const LiveView& view);

class PendingChanges {
 public:
  PendingChanges(const LiveView& view, const Journal& journal, Snapshot snapshot);

  // Why these changes do not account for the difference from the definition, or null.
  const char* must_recompute() const { return must_recompute_; }
  const Entry& last_refresh() const { return refreshed_.value(); }
  // Whether the foreign keys with this stamp held before these changes, and hold after them.
  bool keys_hold(int32 stamp) const { return !unchecked_ && last_refresh().keys == stamp; }
  bool has_log() const { return logged_; }
  // Whether a row that came may have gone again.
  bool may_cancel() const { return logged_ || own_.may_cancel; }
  bool moves_members() const { return moves_members_; }  // as in Debt
  const std::optional<Entry>& last_failure() const { return failure_; }

  const Vector<LostRange>& lost_ranges() const { return lost_; }  // each counts as one change

  uint64 count(int source) const { return counts_[source]; }
  // Not netted, and in no particular order. `columns` are the source's change_columns.
  void scan(int source, TupleDesc columns, RowSink sink) const;

 private:
  const LiveView& view_;
  const Journal& journal_;
  Snapshot snapshot_;
  Vector<uint64> counts_;
  Vector<LostRange> lost_;
  OwnChanges own_;
  const char* must_recompute_ = nullptr;
  std::optional<Entry> refreshed_;
  bool unchecked_ = false;
  bool logged_ = false;
  bool moves_members_ = false;
  std::optional<Entry> failure_;
};

// Why a `refreshed` entry, or the lack of one, says that the stored rows are of no use; or null.
const char* fault_in_refresh(const LiveView& view, const std::optional<Entry>& refreshed);

}  // namespace livemv
