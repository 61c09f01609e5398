// How far the frames of some window calls reach from a row, backwards and forwards.
#pragma once

#include "exec/rows.hpp"
#include "maintain/stages/stages.hpp"

namespace livemv {

// How far apart two rows of a partition are, at least.
struct Distance {
  int64 rows = 0;
  int64 groups = 0;  // of peers
};

class Reach {
 public:
  enum Side { before, after };

  // Whether the call reads only rows within a constant distance of its own.
  static bool is_bounded(const Windows::Framed& framed);

  // It keeps what its functions cache in the current context.
  Reach(const Windows& how, TupleDesc columns);

  // Whether a frame of `row` may hold `other`, which lies on that side of it.
  bool covers(Side side, Row row, Row other, Distance distance) const;
  double rows() const {
    return static_cast<double>(limits_[before].rows) + static_cast<double>(limits_[after].rows);
  }

 private:
  // RANGE BETWEEN offset PRECEDING, or FOLLOWING.
  struct Range {
    FmgrInfo* in_range;
    Oid collation;
    Datum offset;
    bool is_ascending;
  };

  void add(const Windows::Framed& framed, Oid order_type);
  void add_range(Side side, Oid function, const WindowClause* frame, Datum offset);

  std::array<Distance, 2> limits_{{{0, -1}, {0, -1}}};
  std::array<Vector<Range>, 2> ranges_;
  int column_ = 0;  // that ranges compare
};

}  // namespace livemv
