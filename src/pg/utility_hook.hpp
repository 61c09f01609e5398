// What the steps of the utility hook (api/hooks.cpp) have in common.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/nodes.hpp"

namespace livemv {

// Whether the server allows COPY TO from a materialized view. Before 18 it is an error.
inline constexpr bool copies_materialized_views = PG_VERSION_NUM >= 180000;

// The CREATE MATERIALIZED VIEW that a command is or explains, or null.
inline CreateTableAsStmt* view_creation_in(const Node* statement) {
  if (const auto* explain = as<ExplainStmt>(statement)) {
    statement = cast<Query>(explain->query)->utilityStmt;
  }
  auto* creation = as<CreateTableAsStmt>(statement);
  return creation != nullptr && creation->objtype == OBJECT_MATVIEW ? creation : nullptr;
}

// Passes a command, or one that stands in for it, to the next step. The statement may be
// read-only.
using NextUtility = FunctionRef<void(PlannedStmt*)>;

}  // namespace livemv
