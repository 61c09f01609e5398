// Builds a LiveView from the catalogs, for the cache in live_view.cpp.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

struct LoadedView {
  LiveView* view = nullptr;  // null if the relation is not a live view
  Vector<Oid> watched;       // the other relations whose invalidation outdates it
  bool failed = false;       // its analysis raised an error, which the next one may not
};

// Builds the entry in the current context, and leaves much garbage there.
LoadedView load_view(Oid relid);

// Copies an entry without that garbage into a new child of `parent`, which becomes the copy's own
// context.
const LiveView* copy_view(const LiveView& view, MemoryContext parent);

// A view that is not stored in a heap can only be refreshed by a swap, and is never fresh.
bool is_stored_in_heap(Oid view);

// The plain tables that hold the rows of a definition's sources, and whose writes triggers see.
Set<Oid> captured_tables(const Definition& definition);

}  // namespace livemv
