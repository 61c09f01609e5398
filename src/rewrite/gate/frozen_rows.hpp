// Keeps a query on the sources from a table's frozen rows, which the sources may no longer give.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// False only if the substitute's own conditions confine each entry of the view to the rows that
// follow, at this time and with these parameters.
bool may_read_frozen_rows(const Query* substitute, const LiveView& view, ParamListInfo parameters);

}  // namespace livemv
