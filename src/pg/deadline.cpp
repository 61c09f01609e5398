#include "pg/deadline.hpp"

namespace livemv {
namespace {

volatile sig_atomic_t expired = 0;

void expire() {
  expired = 1;
  QueryCancelPending = 1;
  InterruptPending = 1;
}

}  // namespace

ErrorData* attempt_until(TimestampTz deadline, FunctionRef<void()> work) {
  static const TimeoutId timer = RegisterTimeout(USER_TIMEOUT, expire);
  const auto disarm = [] {
    disable_timeout(timer, false);
    if (expired != 0) QueryCancelPending = 0;
  };
  expired = 0;
  ErrorData* error = attempt_catching_cancel([&] {
    enable_timeout_at(timer, deadline);
    with_cleanup(work, disarm);
  });
  if (error != nullptr && error->sqlerrcode == ERRCODE_QUERY_CANCELED && expired == 0) {
    ReThrowError(error);
  }
  return error;
}

}  // namespace livemv
