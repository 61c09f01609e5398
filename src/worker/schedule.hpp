// When the background worker should next bring a view up to date.
#pragma once

#include "capture/freshness.hpp"

namespace livemv {

struct Duty {
  TimestampTz due;  // roster::never if only a write can give it work
  // From this time on it is due too, once the clock has changed a row of it.
  TimestampTz tick;
  // The view's own freshness, which leaves out the clock, foreign tables and the views upstream.
  Freshness own;
};

// The caller holds a lock on the view, which is populated and has no problem.
Duty duty_to(const LiveView& view, Snapshot snapshot);

}  // namespace livemv
