// A materialized view is live, and a table is maintained, when it has an options index:
//
//   CREATE INDEX livemv_09f1c2d3a4b5e6f7 ON daily (livemv.options('id=09f1c2d3a4b5e6f7,...'))
//     WHERE false;
//
// It holds no rows, is dumped and dropped with its view, and is found through pg_depend. The name
// of every other object of the view's is that index's name, an underscore and a label. Schema tools
// rename and copy a materialized view's indexes, so there it counts under any name but another
// id's.
#pragma once

#include "catalog/options.hpp"

namespace livemv {

// The name of the view's options index if `label` is null, or else of its object with that label.
const char* object_name(uint64 id, const char* label = nullptr);

struct ObjectName {
  uint64 id;
  const char* label;  // points into the name; null for an options index
};
std::optional<ObjectName> parse_object_name(const char* name);

inline bool can_be_live(char relkind) {
  return relkind == RELKIND_MATVIEW || relkind == RELKIND_RELATION;
}

struct OptionsIndex {
  Oid index;
  Oid view;
  Enrollment enrollment;
};

// These return none unless there is a well-formed options index. They take no lock.
std::optional<OptionsIndex> read_options_index(Oid index);
std::optional<OptionsIndex> find_options_index(Oid view);

Vector<Oid> indexes_of(Oid relid);

// The views that have an options index: all of them, or those with one id.
Vector<Oid> enrolled_views();
Vector<Oid> views_with_id(uint64 id);
Vector<Oid> tables_with_id(uint64 id);  // this one looks at no other view
bool any_enrolled_view();

// An id that no object in this database is named for.
uint64 unused_id();

// Creates the options index, or edits it in place, which blocks no reader of the view.
void store_enrollment(Oid view, const Enrollment& enrollment);

}  // namespace livemv
