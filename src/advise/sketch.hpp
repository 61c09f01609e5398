// A guess at a view. Whether it answers anything is for a trial to say.
#pragma once

#include "analysis/block.hpp"

namespace livemv::advise {

// SELECT keys, aggregates FROM tables joined as `from` says WHERE filters GROUP BY keys
struct Sketch {
  List* tables = NIL;  // a range table of relations alone
  JoinGroup* from = nullptr;
  List* filters = NIL;
  List* keys = NIL;
  List* aggregates = NIL;
  Oid role = InvalidOid;  // as whom it is tried
};

struct Sketches {
  Vector<Sketch> general;  // for any constants
  Vector<Sketch> exact;    // for this block's constants and groups
  const char* problem = nullptr;
};

// None, and no problem, for a query level that neither groups nor has DISTINCT.
Sketches sketches_of(Query* level, Oid role);

// The host with the guest's keys and aggregates too, if it has all of the guest's tables.
std::optional<Sketch> merge(const Sketch& host, const Sketch& guest);

// The distinct columns that a tree reads at its own level.
List* columns_read(const void* tree);

}  // namespace livemv::advise
