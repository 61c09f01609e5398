// Where a table's changes go. One capture serves every view: a change is recorded once, with the
// columns that any of them reads.
#pragma once

#include "capture/record.hpp"
#include "pg/watch.hpp"

namespace livemv {

// One source of one view, of which the table is the whole, a partition or a child.
struct Subscriber {
  Oid view;
  int source;             // its place among the definition's sources
  uint64 layout;          // the definition's change_layout
  bool recorded;          // false if the view can only be recomputed, and so needs no rows
  ColumnMask wanted;      // the changes that matter to it
  Vector<int> positions;  // of the source's columns among the route's
  TupleDesc columns;      // the source's change_columns
};

struct Route {
  Vector<AttrNumber> attnos;       // the table's columns that subscribers read, recorded ones first
  TupleDesc recorded;              // null if no subscriber needs rows
  Vector<Subscriber> subscribers;  // by view

  bool has_disabled_check = false;  // a foreign key's trigger does not fire

  Watch watch;
  MemoryContext context;

  // For the running transaction's own use.
  uint64 transaction = 0;
  uint32 number = 0;
  uint64 epoch = 0;
  ColumnMask announced = 0;
};

// Good until the transaction ends. The caller holds a lock on the table.
Route& route_of(Relation table);

// Frees outdated routes, between transactions.
void sweep_routes();

}  // namespace livemv
