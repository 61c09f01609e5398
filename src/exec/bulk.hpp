// Calls for work on many rows (parallel plans, whole pages, index entries, sorts) that differ
// between server versions.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/server.hpp"

namespace livemv::bulk {

inline void for_each_child(PlanState* node, FunctionRef<void(PlanState*)> visit) {
  bool (*walker)(PlanState*, void*) = [](PlanState* child, void* context) {
    (*static_cast<decltype(visit)*>(context))(child);
    return false;
  };
#if PG_VERSION_NUM >= 160000
  planstate_tree_walker(node, walker, &visit);
#else
  planstate_tree_walker(node, reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(walker)),
                        &visit);
#endif
}

// Logs images of pages that are in no buffer.
inline void log_pages(Relation relation, int count, BlockNumber* blocks, Page* pages) {
#if PG_VERSION_NUM >= 160000
  log_newpages(&relation->rd_locator, MAIN_FORKNUM, count, blocks, pages, true);
#else
  log_newpages(&relation->rd_node, MAIN_FORKNUM, count, blocks, pages, true);
#endif
}

inline void insert_index_entries(ResultRelInfo* target, TupleTableSlot* row, EState* estate) {
#if PG_VERSION_NUM >= 160000
  list_free(ExecInsertIndexTuples(target, row, estate, false, false, nullptr, NIL, false));
#else
  list_free(ExecInsertIndexTuples(target, row, estate, false, false, nullptr, NIL));
#endif
}

// A copy of the next value of a finished sort of datums that are not null.
inline std::optional<Datum> next_sorted_datum(Tuplesortstate* sort) {
  Datum value = 0;
  bool is_null = false;
#if PG_VERSION_NUM >= 160000
  const bool found = tuplesort_getdatum(sort, true, true, &value, &is_null, nullptr);
#else
  const bool found = tuplesort_getdatum(sort, true, &value, &is_null, nullptr);
#endif
  return found ? std::optional(value) : std::nullopt;
}

}  // namespace livemv::bulk
