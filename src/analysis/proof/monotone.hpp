// Expressions whose value tells a range in which their argument lies:
//
//   date_trunc('hour', at) = 10:00                    at is from 10:00 to 11:00
//   floor(extract(epoch FROM at) / 600) * 600 = 1200  at is from 00:20 to 00:30 of 1970
//
// An index can serve the range. It may be somewhat too wide, so the equality must be kept as well.
#pragma once

#include "analysis/time/zones.hpp"
#include "pg/memory.hpp"

namespace livemv {

class Monotone {
 public:
  // Takes off the outside of an expression all the calls that it understands, and returns what is
  // left. It may be called again, with what that stands for.
  Node* peel(const Node* expr);
  bool is_identity() const { return steps_.empty(); }

  // The least and the greatest argument that could give this value, under the current TimeZone.
  // None if it cannot tell. A value is NULL exactly if the argument is.
  std::optional<std::pair<Datum, Datum>> arguments_for(Datum value) const {
    return arguments_between(value, value);
  }
  std::optional<std::pair<Datum, Datum>> arguments_between(Datum low, Datum high) const;

  // One call, undone. Times are counted in microseconds.
  struct Step {
    enum Kind {
      shift,       // the argument is from value + low to value + high
      truncation,  // the same, but only away from zero
      scale,       // it is value * low
      year,
      to_instant,  // the value is on the zone's wall clock, and the argument is an instant
      to_wall_clock,
    };
    Kind kind;
    double low = 0;
    double high = 0;
    const Const* zone = nullptr;  // null for the session's
  };

 private:
  Vector<Step> steps_;
  Oid value_type_ = InvalidOid;
  Oid argument_type_ = InvalidOid;
  double tolerance_ = 1e-12;  // the relative error of one step
};

// The column that an expression is, or is such a function of. Otherwise null.
const Var* ranged_column(const Node* expr);

}  // namespace livemv
