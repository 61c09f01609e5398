#pragma once

#include "pg/server.hpp"

namespace livemv {

// The columns of any kind of entry, as if it were the first of its range table. A dropped one is a
// NULL, so that the others keep their numbers.
inline List* expand_columns(RangeTblEntry* entry) {
  List* columns = NIL;
#if PG_VERSION_NUM >= 180000
  expandRTE(entry, 1, 0, VAR_RETURNING_DEFAULT, -1, true, nullptr, &columns);
#else
  expandRTE(entry, 1, 0, -1, true, nullptr, &columns);
#endif
  return columns;
}

}  // namespace livemv
