// The filter tree, as the rest of the matcher sees it.
#pragma once

#include "pg/nodes.hpp"
#include "rewrite/match/match.hpp"
#include "rewrite/match/sieve.hpp"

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
  Offers* offers = nullptr;        // null if the sieve cannot judge it
  mutable uint64 last_listed = 0;  // by which call of views_for, which lists each view once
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
bool has_views_for(const ViewIndex& index, const Query* statement, Effort effort);

}  // namespace livemv::match
