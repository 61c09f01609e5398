// The folds that a writer does as it commits. `left` gets each view that stays behind, and why.
#pragma once

#include "catalog/live_view.hpp"
#include "catalog/pace.hpp"

namespace livemv {

// Whether the transaction has made some hundreds of changes.
bool writes_batch();

// Whether a writer may fold it now. The view may be null.
bool is_foldable(const LiveView* view);

// Visits the views that the transaction has debts to, in the order of their fold locks. A visit may
// add debts to views that rank higher.
void visit_creditors(FunctionRef<void(const LiveView&)> visit);

// Folds the views that must_keep_up. It waits for as long as that takes, and fails the commit if it
// must. Returns whether it may have fired triggers.
bool fold_or_fail(Map<Oid, Lag>& left);

// Folds the other views that have news, as far as the commit's time and locks allow. Nothing in it
// fails the commit, short of a cancel.
void fold_in_time(XactEvent event, Map<Oid, Lag>& left);

}  // namespace livemv
