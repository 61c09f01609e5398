// A sum of numerics of one scale, for as long as a machine integer holds it. It allocates nothing.
#pragma once

#include "pg/server.hpp"

namespace livemv {

class SmallSum {
 public:
  // Adds `weight` copies of a numeric that has a four-byte header. False, with nothing added, if
  // it has another scale than the first had, is not finite, or does not fit.
  [[nodiscard]] bool add(Datum number, int64 weight);

  bool is_started() const { return scale_ >= 0; }
  int16 scale() const { return scale_; }
  int64 count() const { return count_; }  // the sum of the weights
  Datum total() const;

 private:
  int64 units_ = 0;  // of the last digit that the scale needs
  int64 count_ = 0;
  int16 scale_ = -1;
};

}  // namespace livemv
