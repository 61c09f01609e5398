// Where a table's changes go. One capture serves every view: a change is recorded once, with the
// columns that any of them reads.
#pragma once

#include "capture/record.hpp"
#include "capture/row_filter.hpp"
#include "catalog/live_view.hpp"
#include "catalog/pace.hpp"
#include "pg/watch.hpp"

namespace livemv {

// Where a column of a source comes from.
struct Origin {
  // The column's position among the table's recorded columns. It is unused if `label` is set.
  int position;
  // The constant value of a union's member column, or 0 for any other column.
  Datum label = 0;
};

// One source of one view, of which the table is the whole, a partition, a child or a member.
struct Subscriber {
  Oid view;
  int source;         // its place among the definition's sources
  uint64 layout;      // the definition's change_layout
  bool recorded;      // false if the view can only be recomputed, and so needs no rows
  ColumnMask wanted;  // the changes that matter to it
  // There is one origin for each column that the view reads from the source.
  Vector<Origin> origins;
  TupleDesc columns;  // the source's change_columns
  int64 log_key;
  Vector<AttrNumber> attnos;  // the numbers of those columns in the source
  const RowFilter* filter = nullptr;
  // It is set if the view may join the crowd: its table has several, and it needs_only_log.
  Oid journal = InvalidOid;
  // Why writers never fold it: it is deferred, or known only from the table's listing.
  std::optional<Lag> lag;
  bool is_in_crowd = false;
  Lag left_for = Lag::deferred;  // by the commit, if it is in the crowd
  // The kinds of change that this view has been told of. It is valid only while the table's `epoch`
  // is current.
  ColumnMask announced = 0;
};

struct CapturedTable {
  Vector<AttrNumber> attnos;  // the table's columns that subscribers read, recorded ones first
  TupleDesc recorded;         // null if no subscriber needs rows
  // The subscribers are sorted by the view's OID.
  Vector<Subscriber> subscribers;

  // Whether one of the table's internal triggers, such as a foreign key's, does not fire.
  bool has_disabled_check = false;

  // The catalog_version of the listing that it was made from, if any subscriber still is.
  std::optional<uint64> listed_at;
  TransactionId last_writer = InvalidTransactionId;

  Watch watch;
  MemoryContext context;

  // The last transaction that recorded a row of this table.
  uint64 transaction = 0;
  // The number by which that transaction's records refer to this table.
  uint32 number = 0;
  // The epoch in which `announced` was last reset, here and in the subscribers.
  uint64 epoch = 0;
  // The kinds of change that every subscribing view has been told of in this transaction. It saves
  // a lookup for each row, and is valid only while `epoch` is current.
  ColumnMask announced = 0;
};

// Whether it still describes its views.
bool is_current(CapturedTable& captured);

// Finds the views that read the table. The result is valid until the transaction ends. The caller
// holds a lock on the table.
CapturedTable& subscribers_of(Relation table);

// Makes an entry that passes whole rows of a union to one view's pool, and to no other view. It is
// valid until the transaction ends.
CapturedTable& subscribe_to_pool(const LiveView& view, int pool);

struct SourceOfView {
  const LiveView* view;
  int source;
};
// The same for the rows of a table that these sources gain or lose. They are in the views' order.
CapturedTable& subscribe_to_table(Relation table, const Vector<SourceOfView>& readers);

// Frees outdated tables, between transactions.
void sweep_subscribers();

}  // namespace livemv
