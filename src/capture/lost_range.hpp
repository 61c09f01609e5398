// The bounds of a partition whose rows went without being read.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

// The rows of a partitioned table with `from <= column < to`. The column is an integer, a date or a
// timestamp, and the bounds are its values as numbers. It is stored as it is, and has no padding.
struct LostRange {
  static constexpr int64 no_start = PG_INT64_MIN;
  static constexpr int64 no_end = PG_INT64_MAX;

  Oid table;
  int32 attno;
  int64 from;
  int64 to;

  auto operator<=>(const LostRange&) const = default;  // NOLINT(modernize-use-nullptr)

  // The comparisons that keep `column` within it.
  List* bounds_on(const Var* column) const;
};

// Makes one of the ranges that touch or overlap.
void join_ranges(Vector<LostRange>& ranges);

// None unless it is a range partition, by one such column in its usual order.
std::optional<LostRange> range_of_partition(Oid partition, Oid parent);

}  // namespace livemv
