// What only some server versions can do.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// COPY view TO; before 18 it is an error.
inline constexpr bool copies_materialized_views = PG_VERSION_NUM >= 180000;

}  // namespace livemv
