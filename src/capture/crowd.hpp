// The views that a transaction owes all their records, and nothing else. They have no Debt, only a
// flag in their Subscriber, so a commit can log for hundreds without looking any of them up. A view
// leaves the crowd, and gets a Debt, as soon as anything more is to be said of it.
#pragma once

#include "capture/subscribers.hpp"

namespace livemv {

// False if it cannot. The view has no Debt, and no savepoint is open.
bool join_crowd(CapturedTable& captured, Subscriber& subscriber);

// Visits those of one view's subscribers that are in the crowd, or those of all views.
void visit_crowd(std::optional<Oid> view, FunctionRef<void(CapturedTable&, Subscriber&)> visit);

bool has_crowd();
void forget_crowd();

}  // namespace livemv
