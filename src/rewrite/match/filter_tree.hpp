// The filter tree, as the rest of the matcher sees it.
#pragma once

#include "pg/nodes.hpp"
#include "rewrite/match/match.hpp"

namespace livemv::match {

// `column = constant` in the WHERE of a query that reads the table once.
struct Pin {
  Oid table;
  AttrNumber column;
  Oid type;
  uint32 hash;
};

struct IndexedView {
  Oid view;            // invalid for a subquery of a view, which is matched like one
  const Query* query;  // flattened
  const char* zone;    // the pinned TimeZone, or null
  bool unstable;
  Vector<Oid> tables;
  Vector<Pin> pins;
};

// The range table entry through which a substitute reads the view's rows.
RangeTblEntry* entry_for(const IndexedView& indexed);

enum class Effort {
  promising,   // the views that may give a cheaper plan
  possible,    // those that may give a right one
  everything,  // all that read one of the query's tables
};

// Reads the query in place, and allocates next to nothing when the answer is empty.
Vector<const IndexedView*> views_for(const ViewIndex& index, const Query* query,
                                     bool duplicates_matter, Effort effort);

}  // namespace livemv::match
