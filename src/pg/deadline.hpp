#pragma once

#include "pg/errors.hpp"

namespace livemv {

// Like attempt(), but work that is still running at the deadline is cancelled, and that error is
// returned. Calls must not nest.
ErrorData* attempt_until(TimestampTz deadline, FunctionRef<void()> work);

}  // namespace livemv
