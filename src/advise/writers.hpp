// What a view costs those who write to its sources.
#pragma once

#include "advise/trial.hpp"

namespace livemv::advise {

struct WriteCost {
  int64 writes = 0;           // rows written to the sources since the statistics were reset
  double rows_per_write = 0;  // that maintenance reads for each, on average, for typical keys
  const char* strategy = nullptr;
  Vector<const char*> missing_indexes;
  Maintenance maintenance = Maintenance::automatic;
  const char* reason = nullptr;  // what the figures mean for writers and readers
};

WriteCost write_cost_of(const Trial& trial);

// The rows that maintenance may often read for a write.
double usual_rows_per_write(const Sketch& sketch);

int64 writes_to(const Definition& definition);

// The live views whose sources were written, and that no query and no other view has read.
Vector<const LiveView*> unused_views();

}  // namespace livemv::advise
