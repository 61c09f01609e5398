// How large a view would be, mostly from the statistics that ANALYZE keeps.
#pragma once

#include "advise/sketch.hpp"

namespace livemv::advise {

inline bool is_time(Oid type) {
  return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

// In microseconds from the server's epoch.
struct TimeSpan {
  int64 first;
  int64 last;
};

// With no statistics, the past year.
TimeSpan time_span(const RangeTblEntry* table, const Var* column);

double distinct_values(const RangeTblEntry* table, const Var* column);
double table_rows(Oid table);

struct Size {
  double joined;  // the rows that are grouped
  double rows;
  double bytes;
};

Size size_of(const Sketch& sketch);

// From the rows themselves, whose keys it computes with no check of rights. None if that would cost
// more than `allowance`, from which the cost is taken.
std::optional<Size> counted_size_of(const Sketch& sketch, Cost& allowance);

}  // namespace livemv::advise
