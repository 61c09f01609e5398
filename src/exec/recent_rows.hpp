// Remembers where this connection found rows, so that it finds them again without an index.
//
// A place is only a guess. It is tried only if its page is still in the same buffer, and gives
// whichever row is visible there now, which the caller must compare. So nothing that moves or
// removes rows has to tell us.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// `row` holds a row of the table, which an index has at `indexed_tid`.
void remember_row(Relation table, uint32 hash, ItemPointerData indexed_tid, TupleTableSlot* row);

// Whether it put a row into `row`, a slot of the table's own kind.
bool recall_row(Relation table, uint32 hash, Snapshot snapshot, TupleTableSlot* row);

// Whether a row has been updated before, and its page has little room even without dead versions.
bool is_updated_on_full_page(TupleTableSlot* row);

}  // namespace livemv
