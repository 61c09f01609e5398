// Who may write a view's stored rows.
//
// Whoever writes them holds the fold lock. A refresh takes the refresh lock first. A writer shares
// the refresh lock before it queues for the fold lock, so it never queues behind a refresh. Both
// locks are held until the transaction ends, so whoever comes next sees the rows that were written
// under them.
#pragma once

#include "catalog/live_view.hpp"

namespace livemv {

bool try_lock_for_writer(Oid view);
// Locks the view and shares its refresh lock, as try_lock_for_writer does, but waits for both. The
// writers of a view that must_keep_up use it.
void lock_for_writer(Oid view);
bool try_lock_for_fold(Oid view);
void lock_for_fold(Oid view);
bool holds_fold_lock(Oid view);
// Takes the fold lock. It waits for other writers' folds, but returns false rather than wait for a
// refresh or DDL.
bool lock_for_fold_unless_busy(Oid view);
void lock_for_refresh(Oid view);
// Waits until no other transaction can write the stored rows or vouch for them.
void lock_out_folds(Oid view);
// Undoes one lock_for_refresh, under which nothing was written.
void unlock_for_refresh(Oid view);

// A commit keeps about nine locks for each view that it folds, and two for each that it logs for. A
// full lock table would fail it, so both of these follow from max_locks_per_transaction.
int most_folds_in_commit();
int most_views_per_source();
// The locks on partitions and their indexes that a commit's folds, or a rewritten query's
// compensation, may take.
size_t most_partition_locks();

// Whether the view is a table that can reject rows, or an immediate view on the way to one. Its
// writers wait for any lock rather than leave it behind. The answer is cached.
bool must_keep_up(const LiveView& view);

// Locks are taken by rank and then OID. The views that must_keep_up rank below zero, so that a
// writer holds no other view's lock while it waits for a refresh, DDL or a row.
int lock_rank(const LiveView& view);

}  // namespace livemv
