// Where a table's changes go. One capture serves every view: a change is recorded once, with the
// columns that any of them reads.
#pragma once

#include "capture/record.hpp"
#include "capture/row_filter.hpp"
#include "catalog/live_view.hpp"
#include "pg/watch.hpp"

namespace livemv {

// Where a column of a source comes from.
struct Origin {
  int position;     // among the table's recorded columns,
  Datum label = 0;  // unless it is a union's member column
};

// One source of one view, of which the table is the whole, a partition, a child or a member.
struct Subscriber {
  Oid view;
  int source;              // its place among the definition's sources
  uint64 layout;           // the definition's change_layout
  bool recorded;           // false if the view can only be recomputed, and so needs no rows
  ColumnMask wanted;       // the changes that matter to it
  Vector<Origin> origins;  // of the source's columns
  TupleDesc columns;       // the source's change_columns
  const RowFilter* filter = nullptr;
  ColumnMask announced = 0;  // as its table's
};

struct CapturedTable {
  Vector<AttrNumber> attnos;       // the table's columns that subscribers read, recorded ones first
  TupleDesc recorded;              // null if no subscriber needs rows
  Vector<Subscriber> subscribers;  // by view

  bool has_disabled_check = false;  // a foreign key's trigger does not fire

  Watch watch;
  MemoryContext context;

  // For the running transaction's own use.
  uint64 transaction = 0;    // the last that recorded a row, and
  uint32 number = 0;         // what its records call this table
  uint64 epoch = 0;          // in this one,
  ColumnMask announced = 0;  // every subscriber's debt knows of these kinds of change
};

// Good until the transaction ends. The caller holds a lock on the table.
CapturedTable& subscribers_of(Relation table);

// Takes whole rows of a union to one view's pool alone. Good until the transaction ends.
CapturedTable& subscribe_to_pool(const LiveView& view, int pool);

// Frees outdated tables, between transactions.
void sweep_subscribers();

}  // namespace livemv
