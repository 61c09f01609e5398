// The conditions under which a view may stand in for its sources, freshness aside. Each function
// returns why one does not hold, or null. A reason holds no data.
#pragma once

#include "catalog/live_view.hpp"
#include "pg/locks.hpp"
#include "rewrite/plan/routes.hpp"

namespace livemv {

// Of the connection: nothing is matched, and nothing that was matched earlier is used.
const char* why_not_matching();

// Of a view, for as long as nothing is invalidated.
const char* why_never_used(const LiveView& view);

// Of a view, at this moment.
const char* why_settings_differ(const LiveView& view);

// Of a view, for the current role. A function's body may call another, for which the server would
// check the role's right only as it ran.
const char* why_not_callable(const LiveView& view);

// Of an alternative, in one execution.
const char* why_not_now(const Alternative& alternative, const QueryDesc* query);

// Whether its views stand for a table that a row-level policy filters. Their stale rows may then be
// ones that the policy hides by now, so max_staleness does not excuse them.
bool is_under_policy(const Alternative& alternative, const Query* statement);

// Locks the tables whose rows the alternative writes or locks, without waiting. Its plan may have
// partitions that the written one has pruned.
bool try_lock_targets(const Alternative& alternative);

// A view, with everything that a read of it may have to lock.
List* locks_for(Oid view);

// For a command whose queries the server will store or rely on. Nothing is substituted in them.
void without_matching(FunctionRef<void()> command);

inline constexpr const char* locked_reason = "the view or one of its indexes is locked";

}  // namespace livemv
