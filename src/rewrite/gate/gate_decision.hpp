// What the gate has decided for one execution: the route by which each view is read.
#pragma once

#include "maintain/maintain.hpp"
#include "rewrite/plan/routes.hpp"

namespace livemv {

enum class Route : uint8 {
  stored,
  compensated,  // the stored rows through an overlay
  inlined,      // by name: the definition, as a subquery
  computed,     // by name: the definition, run beforehand as the view's owner
  refused,      // by name, under EXPLAIN: running the statement would be an error
  passed_over,  // a view that matches and is not used
};

struct Read {
  // Whether the plan reads something else in the view's place.
  bool is_detour() const {
    return route != Route::stored && route != Route::refused && !skips_overlay;
  }

  Oid view;
  Route route;
  const char* reason;
  bool fresh = false;
  bool substituted = false;
  const List* conditions = NIL;  // the overlay is right for the rows that pass these
  Overlay overlay{};
  Tuplestorestate* rows = nullptr;  // of Route::computed
  bool skips_overlay = false;       // it is empty, so the plan reads the stored rows directly
};

// A decision lives in a memory context of its own, which ends with the execution.
struct GateDecision {
  const Read* find(Oid view) const;

  MemoryContext context = CurrentMemoryContext;
  Vector<Read> reads;
  Vector<Read> passed_over;
  // These tuplestores are ended with the execution.
  Vector<Tuplestorestate*> stores;
  bool owns_plan = false;  // the plan that runs may be in this context
  QueryDesc* query = nullptr;
  PlannedStmt* written = nullptr;
  QueryEnvironment* callers_environment = nullptr;
};

// Hands the decision to the executor that has just started. It shows the routes to EXPLAIN, and
// frees the decision at the end.
void accompany(GateDecision* decision);

// Ends the stores, and gives the QueryDesc back as it came.
void release(GateDecision* decision);

}  // namespace livemv
