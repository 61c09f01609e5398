// What a view costs those who write to its sources.
#pragma once

#include "advise/trial.hpp"

namespace livemv::advise {

struct WriteCost {
  int64 writes = 0;           // rows written to the sources since the statistics were reset
  double rows_per_write = 0;  // joined rows that maintenance reads for each, on average
  const char* strategy = nullptr;
  Vector<const char*> missing_indexes;
  Maintenance maintenance = Maintenance::immediate;  // the suggested mode
  const char* reason = nullptr;                      // for that
};

WriteCost write_cost_of(const Trial& trial);

int64 writes_to(const Definition& definition);

// The live views whose sources were written, and that no query and no other view has read.
Vector<const LiveView*> unused_views();

}  // namespace livemv::advise
