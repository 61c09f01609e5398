// Builds a LiveView from the catalogs, for the cache in live_view.cpp.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

struct LoadedView {
  LiveView* view = nullptr;  // null if the relation is not a live view
  Vector<Oid> watched;       // the other relations whose invalidation outdates it
  bool failed = false;       // its analysis raised an error, which the next one may not
};

// Leaves much else in the current context.
LoadedView load_view(Oid relid);

// A copy with none of that, in a new child of `parent` that becomes its own context.
const LiveView* copy_view(const LiveView& view, MemoryContext parent);

// Any other view can only be refreshed by a swap, and is never fresh.
bool is_stored_in_heap(Oid view);

// The plain tables that hold the rows of a definition's sources, and whose writes triggers see.
Set<Oid> captured_tables(const Definition& definition);

}  // namespace livemv
