// How a materialized view becomes live, comes back after a restore, and becomes plain again.
#pragma once

#include "analysis/definition/definition.hpp"
#include "catalog/options.hpp"

namespace livemv {

// How long a concurrent command lets others queue behind it for a lock, and then lets them run.
constexpr int queue_milliseconds = 100;
constexpr long pause_milliseconds = 200;

// Raises the error that says why the view cannot be live with this definition and these options.
void require_acceptable(Oid view, const Definition& definition, const Options& options);

enum class Population {
  fill,   // an unpopulated view is filled
  leave,  // it stays as it is until its next refresh
};

// Makes the view live, or changes its options, and brings it up to date. Checks rights and takes
// locks. Returns how many rows it added to the view.
uint64 enable_view(Oid view, std::span<const OptionChange> changes, Population population);

// Does what enable_view does, for a locked table that has just been given a query, which may be its
// first.
void enable_table(Oid table, const Enrollment& enrollment, std::span<const OptionChange> changes);

// Like enable_view, but it waits for no writer and refreshes nothing unless the view is not live
// yet or changes its mode.
void alter_options(Oid view, std::span<const OptionChange> changes);

// The first half of enabling a view without keeping its sources' writers waiting. The caller then
// commits, and calls catch_up_view.
void start_following(Oid view, std::span<const OptionChange> changes);
void catch_up_view(Oid view);

// Installs the triggers and the journal that a populated view lacks, as the current user, and
// leaves it stale.
void restore_capture_of(Oid view);

// Only marks the views that this transaction has outdated. Otherwise the commit would rebuild them,
// while its locks keep others out.
void mark_outdated_views();

// For a live view that has just got a new rule: refuses what enable would, waits out the writers of
// its sources and installs their triggers. The caller outdates or refreshes it.
void follow_new_definition(Oid view);

// Checks rights and takes locks. Returns whether the view was live.
bool disable_view(Oid view);

// Call it before a refresh that a user asked for. If the view is live but unpopulated, or a restore
// has left it without triggers or side relations, it makes what is missing and waits out the
// sources' writers. Otherwise it does nothing.
void revive(Oid view);

// Gives a view whose options index was restored or made by hand an id of its own, if the one that
// it came with may name another view's objects, or objects that are out of date. A table that
// is empty then expects its dump's rows.
void claim_id(Oid view);

}  // namespace livemv
