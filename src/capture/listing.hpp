// A table's subscribers in shared memory, so that a new connection can write a table with many
// views before it has loaded them. A connection that has loaded them leaves the listing, and it
// holds for as long as the catalog_version does.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

struct ListedColumn {
  AttrNumber in_source;
  AttrNumber in_table;
};

struct Listed {
  Oid view;
  // It is invalid if a writer must load the view. The other fields are then unused.
  Oid journal;
  int source;
  uint64 layout;
  int64 log_key;
  std::span<const ListedColumn> columns;
};

void install_listings();

// Others may be dropped to make room.
void leave_listing(Oid table, uint64 version, std::span<const Listed> listing);
// It is empty if there is none.
Vector<Listed> find_listing(Oid table, uint64 version);

}  // namespace livemv
