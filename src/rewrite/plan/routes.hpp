// What the planner leaves in a plan for the gate: the other ways to answer the statement.
#pragma once

#include "pg/nodes.hpp"
#include "pg/watch.hpp"

namespace livemv {

// The statement with views substituted, and what must hold for it to be right. Lists hold OIDs.
struct Alternative {
  Query* query;       // sealed
  PlannedStmt* plan;  // reads the stored rows
  Cost cost;
  List* views;
  List* locks;        // to take without waiting: the views, their indexes, any other table
  List* key_checked;  // tables that must have no trigger still to fire
  List* constrained;  // tables whose constraints the proof used
  List* proof_xids;   // transactions that the snapshot must see: they made constraints it relies on
  List* functions;    // those with grants of their own, which the reader must be able to execute
};

// Each member is copied with the plan, into whichever memory context holds that.
struct Routes {
  ExtensibleNode node;

  Query* statement;  // as written
  int cursor_options;
  bool bound;            // planned for one set of parameter values
  Cost written_cost;     // comparable with the alternatives'
  Cost written_total;    // the top node's own total cost
  int64 planning_steps;  // that the planner took for it
  List* named;           // the live views that the statement reads by name
  List* alternatives;    // cheapest first
  List* waiting;         // views that match, but were locked or pinned to other settings
  List* watched;         // the relations on which the last two depend
  Stamp stamp;

  // Filled in by executions, and not copied.
  List* variants;
  int replans;
};

void register_routes();

Routes* make_routes(Query* statement, const PlannedStmt* written, int cursor_options, bool bound);

// What the planner minimizes: a cursor is expected to be read only in part.
Cost cost_of(const Plan* plan, int cursor_options);

// Leaves the routes in the plan, as a subplan that nothing calls.
void attach_routes(PlannedStmt* plan, Routes* routes);

// Null for a plan that has none.
Routes* routes_of(const PlannedStmt* plan);

// Has the plan cache invalidate `plan` whenever it would invalidate `other`.
void copy_dependencies(PlannedStmt* plan, const PlannedStmt* other);

// The relations in a plan's range table.
List* relations_of(const PlannedStmt* plan);

}  // namespace livemv
