// Divides a maintained table's rows into those that are frozen and those that follow its query.
//
// The horizon comes from the wall clock, so it has passed a row before anyone drops the raw rows
// for their age. It may fall, as months differ in length, but never below a row that has missed a
// change: the fold that leaves one out records the horizon in the journal.
#pragma once

#include "catalog/live_view.hpp"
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
  // The table's right rows: those of its query that follow, and its stored ones that are frozen.
  // The rewriter has seen `query`.
  Query* with_frozen_rows(Query* query) const;

  // For a fold that may have left changes out, of which so many are new.
  void record(const LiveView& view, uint64 late_changes) const;
  // For a statement that may edit frozen rows. It waits for no fold.
  void hold(const LiveView& view) const;

 private:
  int64 first_to_follow() const;

  Oid table_;
  const char* zone_;
  AttrNumber attno_;
  Oid type_;  // date, timestamp or timestamptz
  int64 position_;
  uint64 late_changes_ = 0;
};

}  // namespace livemv
