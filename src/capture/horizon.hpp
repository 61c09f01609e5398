// Divides a maintained table's rows into those that are frozen and those that follow its query.
//
// The horizon comes from the wall clock, so it has passed a row before anyone drops the raw rows
// for their age. It may fall, as months differ in length, but never below a row that has missed a
// change: the fold that leaves one out records the horizon in the journal.
#pragma once

#include "capture/journal.hpp"
#include "exec/rows.hpp"

namespace livemv {

class Horizon {
 public:
  // Raises an error unless the table has that column, and it is a time.
  Horizon(Oid table, const Freezing& freezing);
  // None if the view is not a table with frozen rows. The caller has locked it.
  static std::optional<Horizon> of(const LiveView& view);

  AttrNumber attno() const { return attno_; }
  int64 position() const { return position_; }  // on the column's own clock
  TimestampTz instant() const;
  uint64 late_changes() const { return late_changes_; }

  bool is_frozen(Datum value, bool is_null) const;
  bool is_frozen(Row row) const { return is_frozen(row.values[attno_ - 1], row.nulls[attno_ - 1]); }

  // The condition that an entry's column is at the horizon or after it.
  Node* is_passed_by(int rtindex) const;
  // Of the table, or of a query of its shape that the rewriter has seen.
  Query* frozen_rows_of(RangeTblEntry* entry) const;
  // The table's right rows: those of its query that follow, and its stored ones that are frozen.
  // The rewriter has seen `query`.
  Query* with_frozen_rows(Query* query) const;

  // A fold leaves out this change to the frozen rows. A row that would have come is a late change:
  // retention only takes rows away.
  void leave_out(uint32 row_hash, int64 weight);
  // The changes that follow are all by which the frozen rows differ from the query, and so include
  // the late changes that have been counted.
  void start_recount();
  // The query is new, so what the next recount finds has not come late.
  void excuse_differences() { late_rows_.set(); }
  bool has_left_out() const { return has_left_out_; }

  // For a fold that may have left changes out, or a statement that may edit frozen rows. It waits
  // for no fold.
  void record(const LiveView& view) const;

 private:
  int64 first_to_follow() const;

  Oid table_;
  const char* zone_;
  AttrNumber attno_;
  Oid type_;  // date, timestamp or timestamptz
  int64 position_;
  uint64 late_changes_ = 0;
  LateRows late_rows_;
  LateRows counted_;  // those from before a recount
  bool has_left_out_ = false;
};

}  // namespace livemv
