// Which clauses one level of a query has.
#pragma once

#include "pg/server.hpp"

namespace livemv {

inline bool has_grouping(const Query* query) {
  return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
         query->havingQual != nullptr;
}

// LIMIT or OFFSET.
inline bool has_limit(const Query* query) {
  return query->limitCount != nullptr || query->limitOffset != nullptr;
}

// Whether it is a SELECT with nothing but outputs, FROM, WHERE and ORDER BY.
inline bool only_selects_and_joins(const Query* query) {
  return query->commandType == CMD_SELECT && query->setOperations == nullptr &&
         !has_grouping(query) && !query->hasWindowFuncs && !query->hasTargetSRFs &&
         query->distinctClause == NIL && !has_limit(query) && query->rowMarks == NIL &&
         query->cteList == NIL;
}

}  // namespace livemv
