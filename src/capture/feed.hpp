// A view's feed: the side relation with the changes to its stored rows, for applications to read.
//
// Each fold that changes rows adds a step: a heading, and then its removals and additions. Folds
// take turns until they commit, so steps are numbered in commit order. A step's number is its time
// in microseconds, and a position is good only while a heading has that number. So a position from
// another history, as before a restore or a promotion that lost commits, is refused.
//
// Where the rows change in a way that no fold describes, the feed restarts: a heading is added that
// no earlier position can pass.
#pragma once

#include "capture/indexed_table.hpp"
#include "catalog/live_view.hpp"

namespace livemv {

constexpr const char* feed_label = "feed";

// Makes the feed or its index if the view should have them, and otherwise drops them.
void prepare_feed(const LiveView& view);

// The caller of these three keeps folds out until it commits. They do nothing without a feed.
void restart_feed(const LiveView& view);
void start_feed_if_empty(const LiveView& view);

// Whether this transaction has renamed or changed a column since the feed's last step.
bool has_new_columns(const LiveView& view);

class FeedWriter {
 public:
  explicit FeedWriter(const LiveView& view) : view_(view), rows_(view.feed, Access::write) {}

  // `row` has the view's first `width` columns.
  void add(Row row, int width, int64 weight);

 private:
  const LiveView& view_;
  IndexedTable rows_;
  TupleDesc columns_ = nullptr;  // from the first change on
  int64 step_ = 0;
  MemoryContext context_ = CurrentMemoryContext;
};

// The last step that the snapshot sees. None if there is no feed, or it has not started.
std::optional<int64> feed_position(const LiveView& view, Snapshot snapshot);

// Gives each change after a position, with the row as a composite value of the view's type. Raises
// an error if they would not be all.
using FeedVisitor = FunctionRef<void(int64 step, int64 weight, Datum row)>;
void read_feed(const LiveView& view, Snapshot snapshot, int64 after, FeedVisitor visit);

// Deletes the changes that are older than keep_changes. Returns when the next will be, if any.
std::optional<TimestampTz> trim_feed(const LiveView& view);

}  // namespace livemv
