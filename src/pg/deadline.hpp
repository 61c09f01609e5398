#pragma once

#include "pg/errors.hpp"

namespace livemv {

// Like attempt(), but work that is still running at the deadline is cancelled, and that error is
// returned. Inside another call, only the outer deadline counts.
ErrorData* attempt_until(TimestampTz deadline, FunctionRef<void()> work);

// The same in two parts, so that one subtransaction can hold several pieces of work.
ErrorData* attempt_with_deadlines(FunctionRef<void()> work);
void within_deadline(TimestampTz deadline, FunctionRef<void()> work);

constexpr TimestampTz never = DT_NOEND;

// Halfway from `start` to the moment when statement_timeout or transaction_timeout fires, or
// `never`. Work that is not the user's own must give way by then.
TimestampTz halfway_to_timeout(TimestampTz start);

}  // namespace livemv
