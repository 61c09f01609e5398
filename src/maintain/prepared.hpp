// A view's program with all that running it needs, kept from one transaction to the next, so that
// the write path parses and plans nothing.
#pragma once

#include "maintain/plans.hpp"
#include "maintain/stages/projection.hpp"
#include "maintain/stages/references.hpp"
#include "maintain/stages/tick.hpp"
#include "maintain/storage/row_key.hpp"
#include "maintain/storage/storage.hpp"

namespace livemv {

class WideJoin;

struct PreparedInput {
  TupleDesc columns;
  RowKey image;
  const char* delta_name;  // of the tuplestore from which plans read its delta

  // For a stored stage.
  Storage storage;
  Vector<RowKey> locator;
};

struct Prepared {
  Program program;
  Vector<PreparedInput> inputs;
  Vector<Reference> references;
  int32 keys = 0;  // the stamp of the foreign keys among the sources
  bool may_drift = false;
  bool has_compensated = false;  // so the plans that a reader needs are probably made
  PlanCache plans;
  Map<const Query*, Projection*> projections;
  Map<const Query*, const WideJoin*> wide_joins;
  Map<const Query*, const Tick*> ticks;  // of the stages' queries that read the clock
  Vector<Set<InputId>> overlay_sets;     // numbered, for the plans' keys
  Watch watch;
  SubTransactionId running_in = InvalidSubTransactionId;  // still set after an ERROR in a run
  MemoryContext context = CurrentMemoryContext;
};

// The result is valid until the next call for this view. Call it as the view's owner.
Prepared& prepared_for(const LiveView& view);

// Runs work that evaluates the program, as the view's owner. It raises an error if the rows would
// drift.
void run_as_owner(const LiveView& view, FunctionRef<void()> work);

// Call this after an ERROR, since a function may have left its cached state half made.
void discard_prepared(const LiveView& view);

}  // namespace livemv
