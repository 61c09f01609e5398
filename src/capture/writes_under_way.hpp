// Whether a statement of this connection has written rows whose triggers are still to fire.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

// Whether a source has rows that are written and not captured yet. In doubt, it is true.
bool has_uncaptured_writes(const LiveView& view);

// Returns one of the tables on which the check of an immediate foreign key may be waiting, if any.
std::optional<Oid> table_with_unchecked_keys(const List* tables);

// For the hooks. An executor is noted once capture_inline has seen it, and until it begins to end.
void note_executor(const QueryDesc* query);
void forget_executor(const QueryDesc* query);
void forget_executors_since(SubTransactionId aborted);
void forget_all_executors();

}  // namespace livemv
