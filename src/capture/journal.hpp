// A live view's journal: the side relation that says how its stored rows relate to its sources.
// Its entries are ordinary heap rows, so each snapshot sees the truth of its own time.
#pragma once

#include "capture/indexed_table.hpp"
#include "capture/lost_range.hpp"
#include "catalog/live_view.hpp"

namespace livemv {

// A stored format, in the order of the journal's index.
enum class EntryKind : int32 {
  horizon = -2,  // below which a fold has left a table's rows as they were
  position,      // which transactions' log rows the stored rows include
  generation,    // a snapshot that does not see every one of these cannot trust the view
  refreshed,     // the last recomputation
  marker,        // a change was made that is not in the log
  unchecked,     // a foreign key among the sources may be broken
  failure,       // the last fold that failed
  old_log,       // changes that release 0.1 logged here; it counts as a marker
  lost_range,    // a partition went, and its rows are not in the log
};

// A bit for the hash of each row that a table's query gives and its frozen rows lack.
using LateRows = std::bitset<8192>;

// Each kind has its own fields, which share the journal's columns.
struct Entry {
  EntryKind kind;
  TimestampTz at = 0;
  const char* reason = nullptr;  // why a marker was left; a failure's error

  // Of `refreshed`.
  uint64 fingerprint = 0;
  std::optional<TimestampTz> ticked_to;  // the view's clock, if that has moved since `at`
  int32 keys = 0;                        // the hash of the foreign keys that have held since
  bool stages_skipped = false;           // it wrote the view, and no side relation
  const char* versions = nullptr;        // the source_versions of a view with foreign tables
  const char* drift = nullptr;           // why the rows of any other view drift

  // Of `horizon`.
  uint64 late_changes = 0;
  const LateRows* late_rows = nullptr;

  LostRange lost{};  // of `lost_range`

  // Of `position`: the bytes of a LogPosition.
  varlena* snapshot = nullptr;

  // What now() stands for in the stored rows.
  TimestampTz clock() const { return ticked_to.value_or(at); }
};

constexpr const char* journal_label = "journal";

// Makes the journal or its index, if either is missing. Returns whether it made any.
bool create_journal(const LiveView& view);

class Journal {
 public:
  // It is opened when first needed, and raises an error then if it is missing, or locked.
  Journal(const LiveView& view, Access access) : view_(view), rows_(view.journal, access) {}

  // Tries to open it.
  bool is_open() const { return rows_.is_open(); }

  // Entries of one kind, or of every kind after `generation`, oldest first while `visit` returns
  // true.
  using Visitor = FunctionRef<bool(const Entry&)>;
  void scan(Snapshot snapshot, EntryKind kind, Visitor visit) const;
  void scan_state(Snapshot snapshot, Visitor visit) const;
  std::optional<Entry> first(Snapshot snapshot, EntryKind kind) const;

  // The one `position` that a snapshot sees. Finding and moving it step over no older version.
  varlena* position(Snapshot snapshot) const;
  void move_position(varlena* position) const;

  bool sees_latest_generation(Snapshot snapshot) const;

  void add(const Entry& entry) const;
  // Deletes the entries of a kind that nobody else has locked. Returns whether that was all.
  bool remove(Snapshot snapshot, EntryKind kind) const;
  // The new entry takes the place of the others of its kind.
  void replace(const Entry& entry) const;

  // Keeps one entry of a kind from being removed until this transaction ends, if one is to be had.
  bool hold(EntryKind kind) const;
  // Makes sure that every snapshot that sees this transaction commit also sees such an entry.
  void mark(const char* reason, EntryKind kind = EntryKind::marker) const;
  // Makes every snapshot distrust the view until it is recomputed, and needs no space for that.
  // The caller keeps folds out until the transaction ends. False if another held an entry.
  bool revoke() const;

  // Whether it and its index are in the database's own tablespace.
  bool is_in_default_tablespace() const { return rows_.is_in_default_tablespace(); }

 private:
  void find(Snapshot snapshot, EntryKind kind, StrategyNumber strategy,
            FunctionRef<bool(TupleTableSlot*)> visit,
            ScanDirection direction = ForwardScanDirection) const;

  std::optional<Entry> refresh_if_at_rest() const;

  const LiveView& view_;
  IndexedTable rows_;
};

}  // namespace livemv
