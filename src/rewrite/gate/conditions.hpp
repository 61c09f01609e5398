// The conditions under which a view may stand in for its sources, freshness aside. Each function
// returns why one does not hold, or null. A reason holds no data.
#pragma once

#include "catalog/live_view.hpp"
#include "pg/locks.hpp"
#include "rewrite/plan/routes.hpp"

namespace livemv {

// Tests the connection. If there is a reason, nothing is matched, and nothing that was matched
// earlier is used.
const char* why_not_matching();

// Tests a view. The answer holds for as long as nothing is invalidated.
const char* why_never_used(const LiveView& view);

// Tests a view's pinned settings against the connection's current ones.
// A setting does not count if `statements` are given, and none of them depends on it. They must be
// the query as written, and its substitute once that is known.
const char* why_settings_differ(const LiveView& view, const List* statements = NIL);

// Whether a substitute reads a pinned setting that its statement does not. A cursor could then see
// that setting change between two fetches.
bool adds_read_of_setting(const LiveView& view, Query* statement, Query* substitute);

// Tests that the current role may call the view's functions. A function's body may call another,
// for which the server would check the role's right only as it ran.
const char* why_not_callable(const LiveView& view);

// Tests an alternative, for one execution.
const char* why_not_now(const Alternative& alternative, const QueryDesc* query);

// Whether the alternative's views stand for a table that a row-level policy filters. Their stale
// rows may then be ones that the policy hides by now, so max_staleness does not excuse them.
bool is_under_policy(const Alternative& alternative, const Query* statement);

// Locks the tables whose rows the alternative writes or locks, without waiting. Its plan may have
// partitions that the written one has pruned.
bool try_lock_targets(const Alternative& alternative);

// Lists a view, and everything that a read of it may have to lock.
List* locks_for(Oid view);

// Runs a command whose queries the server will store or rely on. Nothing is substituted in them.
void without_matching(FunctionRef<void()> command);

inline constexpr const char* locked_reason = "the view or one of its indexes is locked";

}  // namespace livemv
