// An exact decimal with room for the square of any numeric, and for sums of those.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

class WideNumber {
 public:
  static constexpr int base = 10000;

  WideNumber() = default;
  // The digits come as in a numeric: the first counts base^weight.
  WideNumber(bool is_negative, int weight, std::span<const uint16> digits);

  WideNumber plus(const WideNumber& other) const;
  WideNumber negated() const;
  WideNumber squared() const;

  // The stored format. `load` takes a number off the front of the bytes, if they start with one.
  void store(StringInfo bytes) const;
  static std::optional<WideNumber> load(std::span<const char>& bytes);

  // As the server's numeric aggregates pass a sum between processes.
  void send(StringInfo message, int scale) const;

 private:
  void carry();

  int32 lowest_ = 0;      // the first digit counts base^lowest_
  Vector<int64> digits_;  // each has the number's sign, and neither end is 0
};

// Appends the last `size` bytes of an integer, the highest first.
void send_integer(StringInfo message, int64 value, int size);

}  // namespace livemv
