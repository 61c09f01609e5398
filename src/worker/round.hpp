#pragma once

#include "pg/function_ref.hpp"
#include "worker/roster.hpp"

namespace livemv {

struct Round {
  TimestampTz next_due = roster::never;
  bool has_views = false;
  Vector<Oid> refreshed;
};

// Brings each view of this database that is due up to date, in a transaction of its own, upstream
// first. It is called outside any transaction, like the next two.
// `pause` is called between two views, with the time that the first one's refresh took.
Round run_round(FunctionRef<void(int64 spent)> pause);

// Vacuums and analyzes those of a view's side relations that need it.
void tidy_side_relations(Oid view);
// Deletes the log rows that no view needs, and gives their space back.
void tidy_log();

// Runs `work` in a transaction, with a snapshot. On an ERROR it aborts, and returns the error in
// the caller's memory context.
ErrorData* try_transaction(FunctionRef<void()> work);

// Logs an error that the worker outlives.
void log_failure(const ErrorData* error, const char* activity);

// Follows a reload. False if the settings then say that the worker should stop.
bool may_work();

}  // namespace livemv
