// An exact number of any size, in digits of a base that fits 15 bits.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

template <int Base>
class Wide {
 public:
  static constexpr int base = Base;

  Wide() = default;
  // The digits come as in a numeric: the first counts base^weight.
  Wide(bool is_negative, int weight, std::span<const uint16> digits);
  // value * base^place. The value's size must be under 2^62.
  explicit Wide(int64 value, int place = 0);

  Wide plus(const Wide& other) const;
  Wide times(const Wide& other) const;
  Wide negated() const;
  int sign() const { return digits_.empty() ? 0 : (digits_.back() < 0 ? -1 : 1); }

  // The number is close to first * base^second.
  std::pair<double, int> approximated() const;

  // The stored format. `load` takes a number off the front of the bytes, if they start with one.
  void store(StringInfo bytes) const;
  static std::optional<Wide> load(std::span<const char>& bytes);

  // As the server's numeric aggregates pass a sum between processes.
  void send(StringInfo message, int scale) const;

 private:
  void carry();

  int32 lowest_ = 0;      // the first digit counts base^lowest_
  Vector<int64> digits_;  // each has the number's sign, and neither end is 0
};

// It has room for the square of any numeric, and for sums of those.
using WideNumber = Wide<10000>;
constexpr int bits_per_digit = 15;
using WideBinary = Wide<1 << bits_per_digit>;

// Appends the last `size` bytes of an integer, the highest first.
void send_integer(StringInfo message, int64 value, int size);

}  // namespace livemv
