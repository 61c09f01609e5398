// A guess at a view. Whether it answers anything is for a trial to say.
#pragma once

#include "advise/workload.hpp"
#include "analysis/form/block.hpp"

namespace livemv::advise {

struct Grouping {
  List* keys = NIL;
  double rows = 0;  // zero until a trial has worked it out
};

// SELECT keys, aggregates FROM tables joined as `from` says WHERE filters GROUP BY keys
// Several groupings are grouping sets, and a GROUPING() of all the keys follows those.
struct Sketch {
  List* tables = NIL;  // a range table of relations alone
  JoinGroup* from = nullptr;
  List* filters = NIL;
  Vector<Grouping> groupings;
  List* aggregates = NIL;
  Oid role = InvalidOid;  // as whom it is tried
  // Or else this is the whole definition, with one grouping of no keys for its rows.
  Query* verbatim = nullptr;

  List* keys() const;
  bool has_sets() const { return groupings.size() > 1; }
  Oid largest_table() const;
};

// The distinct columns that a tree reads at its own level.
List* columns_read(const void* tree);

bool has_distinct_aggregate(const List* expressions);

// In a copy, table i becomes numbers[i].
List* moved(const List* expressions, const Vector<int>& numbers);
JoinGroup* moved(const JoinGroup& from, const Vector<int>& numbers);

}  // namespace livemv::advise
