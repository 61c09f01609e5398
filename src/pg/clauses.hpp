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

// Whether an output returns a set, and no clause refers to it. The server may expand such an output
// after it has sorted, and after DISTINCT ON. LIMIT then keeps the first of its values.
inline bool may_expand_after_sort(const Query* query) {
  for (int i = 0; i < list_length(query->targetList); ++i) {
    auto* entry = list_nth_node(TargetEntry, query->targetList, i);
    if (entry->ressortgroupref == 0 && expression_returns_set(reinterpret_cast<Node*>(entry)))
      return true;
  }
  return false;
}

// Whether it is a SELECT with nothing but outputs, FROM, WHERE and ORDER BY.
inline bool only_selects_and_joins(const Query* query) {
  return query->commandType == CMD_SELECT && query->setOperations == nullptr &&
         !has_grouping(query) && !query->hasWindowFuncs && !query->hasTargetSRFs &&
         query->distinctClause == NIL && !has_limit(query) && query->rowMarks == NIL &&
         query->cteList == NIL;
}

}  // namespace livemv
