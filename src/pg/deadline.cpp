#include "pg/deadline.hpp"

namespace livemv {
namespace {

bool is_armed = false;
bool was_timed = false;  // statement_timeout was running when the deadline was set
volatile sig_atomic_t expired = 0;

void expire() {
  expired = 1;
  QueryCancelPending = 1;
  InterruptPending = 1;
}

// If statement_timeout fires as well, the cancel is the user's.
bool is_our_cancel() { return expired != 0 && was_timed == get_timeout_active(STATEMENT_TIMEOUT); }

TimestampTz firing_time(TimeoutId timer) {
  return get_timeout_active(timer) ? get_timeout_finish_time(timer) : never;
}

}  // namespace

void within_deadline(TimestampTz deadline, FunctionRef<void()> work) {
  if (deadline == never || is_armed) return work();
  static const TimeoutId timer = RegisterTimeout(USER_TIMEOUT, expire);
  was_timed = get_timeout_active(STATEMENT_TIMEOUT);
  enable_timeout_at(timer, deadline);
  is_armed = true;
  with_cleanup(work, [] {
    disable_timeout(timer, false);
    is_armed = false;
    if (is_our_cancel()) QueryCancelPending = 0;
  });
  expired = 0;
}

ErrorData* attempt_with_deadlines(FunctionRef<void()> work) {
  if (is_armed) return attempt(work);
  expired = 0;
  ErrorData* error = attempt_catching_cancel(work);
  if (error != nullptr && error->sqlerrcode == ERRCODE_QUERY_CANCELED && !is_our_cancel()) {
    ReThrowError(error);
  }
  expired = 0;
  return error;
}

ErrorData* attempt_until(TimestampTz deadline, FunctionRef<void()> work) {
  return attempt_with_deadlines([&] { within_deadline(deadline, work); });
}

TimestampTz halfway_to_timeout(TimestampTz start) {
  TimestampTz first = firing_time(STATEMENT_TIMEOUT);
#if PG_VERSION_NUM >= 170000
  first = std::min(first, firing_time(TRANSACTION_TIMEOUT));
#endif
  return first == never ? never : std::midpoint(start, first);
}

}  // namespace livemv
