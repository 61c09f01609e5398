// Builds a LiveView from the catalogs, for the cache in live_view.cpp.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

struct LoadedView {
  LiveView* view = nullptr;  // null if the relation is not a live view
  Vector<Oid> watched;       // the other relations whose invalidation outdates it
  bool failed = false;       // its analysis raised an error, which the next one may not
};

// Allocates in the current context, which becomes the view's.
LoadedView load_view(Oid relid);

// The plain tables that hold the rows of a definition's sources.
Set<Oid> captured_tables(const Definition& definition);

}  // namespace livemv
