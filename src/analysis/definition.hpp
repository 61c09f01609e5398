// What a materialized view's definition reads, and whether it can be kept live.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

// A relation that the definition names, once its plain views are expanded.
struct Source {
  Oid relid;
  bool inherit;  // false under ONLY
  char relkind;
  Vector<AttrNumber> columns;  // the user columns that are read, ascending
  bool opaque;                 // a system column or the whole row is read too
  Vector<Oid> tables;          // where its rows are stored: itself, its partitions, its children
};

struct Refusal {
  const char* cause;  // a DETAIL
  const char* hint;
};

struct Definition {
  Query* stated;  // as stored in the view's rule, fit for the rewriter
  Query* query;   // plain views expanded, then flattened
  Vector<Source> sources;
  Vector<Oid> relations;         // every relation that this analysis read, plain views too
  Vector<const char*> settings;  // the names of those that the result depends on
  std::optional<Refusal> refusal;
  const char* unstable;    // why the result can change with no write: the clock, a STABLE function
  bool has_foreign_table;  // which has no triggers
  bool calls_user_code;    // any function, operator, cast or type that is not built in
  // Differs after any DDL that may change the result without a write. A rename, an added column
  // that is not read, an index, VACUUM FULL and ANALYZE leave it alone.
  uint64 fingerprint;
};

// Reads the catalog caches alone: it takes no lock on the view or its sources, and waits for none.
Definition* analyze_definition(Oid view);

}  // namespace livemv
