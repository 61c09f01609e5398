// The log holds the changes that writers did not fold. One relation, livemv.log, serves the whole
// database, and its index orders each source's rows by transaction.
//
// A commit writes a table's changes once, and names the views that they are for: their audience.
// Each view's journal has its position, which is the snapshot of its last fold. A row is pending
// for a reader if the reader's snapshot sees it, the view is in its audience, and the view's
// position does not see its transaction. A row is deleted once the whole audience has passed it.
#pragma once

#include "capture/indexed_table.hpp"
#include "catalog/live_view.hpp"
#include "catalog/pace.hpp"

namespace livemv {

// A stored format: the snapshot's xmax, and then the transactions that were running, in order.
class LogPosition {
 public:
  // Null stands for a position that sees nothing.
  explicit LogPosition(const varlena* bytes);
  // What the snapshot sees of other transactions. This one may log more before it ends.
  explicit LogPosition(Snapshot snapshot);

  varlena* bytes() const;
  bool sees(uint64 xid) const { return xid < end && !running.contains(xid); }

  uint64 end = 0;
  Set<uint64> running;
};

// A stored format.
struct Listener {
  Oid view;
  Lag why;
};

// Views that name the same relation in the same way share its rows in the log.
inline int64 log_key(const Source& source) {
  return (int64{source.relid} << 1) | (source.inherit ? 1 : 0);
}

struct LogRow {
  int64 source;  // its log_key
  uint64 xid;
  // When its transaction began, and when it committed. Those of later xids committed after `began`.
  TimestampTz began;
  TimestampTz at;
  int changes;
  std::span<const Listener> audience;  // by view
  varlena* records;                    // as log_records.hpp says; perhaps toasted
  ItemPointerData tid{};

  const Listener* listener(Oid view) const;
};

class Log {
 public:
  explicit Log(Access access);

  bool is_open() const { return rows_.is_open(); }
  // Whether it is open, and has every row that the snapshot should see. A scan raises an error if
  // not.
  bool serves(Snapshot snapshot) const;
  bool is_in_default_tablespace() const { return rows_.is_in_default_tablespace(); }

  // A visitor's memory context is reset after each row. These return false if it ever did.
  using Visitor = FunctionRef<bool(const LogRow&)>;
  // The rows of one source that a position does not see, whichever views they are for.
  bool scan_unseen(int64 source, const LogPosition& position, Snapshot snapshot,
                   Visitor visit) const;
  // Those of all a view's sources that are for it.
  bool scan_pending(const LiveView& view, const LogPosition& position, Snapshot snapshot,
                    Visitor visit) const;
  // Every row, from one source on.
  bool scan_from(int64 source, Snapshot snapshot, Visitor visit) const;

  void add(const LogRow& row) const;
  void remove(const LogRow& row, Snapshot snapshot) const { rows_.remove(row.tid, snapshot); }

 private:
  bool scan(std::span<ScanKeyData> keys, Snapshot snapshot, Visitor visit) const;

  IndexedTable rows_;
};

}  // namespace livemv
