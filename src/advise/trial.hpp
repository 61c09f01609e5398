// Tries a view that does not exist on the real matcher and the real planner.
#pragma once

#include "advise/access.hpp"
#include "advise/workload.hpp"
#include "catalog/live_view.hpp"

namespace livemv::advise {

// A statement that a view is meant for.
struct Member {
  Statement* statement;
  double best_saving;             // the share of its cost that a view of its own saves
  double own_rows_per_write = 0;  // what that view would read for a write
};

struct Trial {
  Sketch sketch;
  Size size{};
  Vector<double> savings;         // a share of each member's cost
  KeySet indexed = 0;             // the keys whose indexes those savings count on
  const char* failure = nullptr;  // why some member is not answered, or saves too little
  bool matched = false;           // any failure is one of cost
};

// A member must save at least `share` of its best saving, and something worth a view.
Trial try_sketch(const Sketch& sketch, const Vector<Member>& members, double share);

// What analysis makes of the sketch's SQL.
const Definition& analyze_sketch(const Sketch& sketch);

// The existing live views that answer the statement more cheaply than its sources.
Vector<Oid> views_answering(const Statement& statement);

}  // namespace livemv::advise
