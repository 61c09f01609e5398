// Remembers, across workers, the views of this database that could not be brought up to date.
#pragma once

#include "pg/server.hpp"

namespace livemv::backoff {

void install();

// The delay is a second after the first failure, and doubles up to a minute.
int64 delay_after(int failures);

// Returns when the view may be tried again. That time is in the past for a view that has not
// failed.
TimestampTz retry_at(Oid view);
// Returns when to try again: never sooner than the attempt itself took.
TimestampTz note_failure(Oid view, int64 microseconds_spent);
// The same for a view that only met a lock, which is retried within a few seconds.
TimestampTz note_busy(Oid view);
void forget(Oid view);

}  // namespace livemv::backoff
