// An exact number of any size, in digits of a base that fits 15 bits.
#pragma once

#include "analysis/aggregate/numeric_layout.hpp"
#include "pg/memory.hpp"

namespace livemv {

template <int Base>
class Wide {
 public:
  static constexpr int base = Base;

  Wide() = default;
  // It is copied, and not moved: GCC sees a read out of bounds in the move of a small_vector.
  Wide(const Wide&) = default;
  Wide& operator=(const Wide&) = default;
  // The digits come as in a numeric: the first counts base^weight.
  Wide(bool is_negative, int weight, std::span<const uint16> digits);
  // value * factor * base^place. The value's size must be under 2^62, and the factor's under base.
  explicit Wide(int64 value, int place = 0, int factor = 1);

  Wide plus(const Wide& other) const;
  Wide times(const Wide& other) const;
  Wide negated() const;
  int sign() const { return digits_.empty() ? 0 : (digits_.back() < 0 ? -1 : 1); }

  // The number is close to first * base^second.
  std::pair<double, int> approximated() const;

  // The stored format. `load` takes this number off the front of the bytes, if they start with one.
  size_t stored_size() const;
  char* store(char* bytes) const;  // returns their end
  bool load(std::span<const char>& bytes);

  // As the server's numeric aggregates pass a sum between processes.
  void send(StringInfo message, int scale) const;

 private:
  void carry();
  bool is_carried() const;

  int32 lowest_ = 0;  // the first digit counts base^lowest_
  // Each has the number's sign, and neither end is 0. A sum of like floats needs no allocation.
  boost::container::small_vector<int64, 12, Allocator<int64>> digits_;
};

// It has room for the square of any numeric, and for sums of those.
using WideNumber = Wide<numeric_layout::base>;
constexpr int bits_per_digit = 15;
using WideBinary = Wide<1 << bits_per_digit>;

// Appends the last `size` bytes of an integer, the highest first.
void send_integer(StringInfo message, int64 value, int size);

}  // namespace livemv
